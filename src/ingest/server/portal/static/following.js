// Fetches the part of a page that takes long. If that fails, the plain link comes back.
const local = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const place = document.querySelector("[data-follows]");
const [note, link] = place.children;
[note.hidden, link.hidden] = [false, true];

try {
  const reply = await fetch(place.dataset.follows);
  const whole = new DOMParser().parseFromString(await reply.text(), "text/html");
  for (const time of whole.querySelectorAll("time")) {
    time.title = time.textContent;
    time.textContent = local.format(new Date(time.dateTime));
  }
  for (const part of [place, ...document.querySelectorAll("[data-follows-too]")]) {
    const arrived = whole.getElementById(part.id);
    if (!arrived) throw new Error("It is an error's page, or the sign-in.");
    part.replaceWith(arrived);
  }
} catch {
  note.textContent = "This could not be loaded.";
  link.hidden = false;
}
