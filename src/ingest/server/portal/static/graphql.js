// Runs the query page's operation, as whoever is signed in.
const form = document.querySelector("#operation");
const result = document.querySelector("#result");
let latest = 0;

async function answer({ query, variables }) {
  let given;
  try {
    given = JSON.parse(variables.value.trim() || "null");
  } catch (error) {
    return `The variables are not JSON: ${error.message}`;
  }
  try {
    const body = JSON.stringify({ query: query.value, variables: given });
    const reply = await fetch("/api/graphql", { method: "POST", headers: { "Content-Type": "application/json" }, body });
    return reply.status === 401 ? "Sign in to run a query." : JSON.stringify(await reply.json(), null, 2);
  } catch (error) {
    return `The server did not answer: ${error.message}`;
  }
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const own = ++latest;
  result.textContent = "Running…";
  const text = await answer(form.elements);
  if (own === latest) result.textContent = text;
});
