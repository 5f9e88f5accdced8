"""DataHub's `classification` key: its options, and the glossary terms that it stands for."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BeforeValidator, Field, field_validator, model_validator

from ingest.api.config import AllowDeny, Config, OneOrMany, Regex
from ingest.api.context import Context
from ingest.api.errors import did_you_mean
from ingest.api.work_unit import WorkUnit
from ingest.classification.marks import add_mark, findings, is_marked, keep_unchecked_marks
from ingest.classification.names import Finding
from ingest.config.names import checked_name
from ingest.model import Json
from ingest.model.builtin import to_urn
from ingest.model.field_paths import simple_path
from ingest.model.registry import values_at

# By info type: our kind, and a regex for the signs of that kind which it covers.
INFO_TYPES = {
    "Email_Address": ("email", ""),
    "Gender": ("gender", ""),
    "Credit_Debit_Card_Number": ("card", ""),
    "Phone_Number": ("phone", ""),
    "Street_Address": ("address", ""),
    "Full_Name": ("name", ""),
    "Age": ("age", ""),
    "IBAN": ("iban", ""),
    "US_Social_Security_Number": ("national_id", "ssn|social_security"),
    "Vehicle_Identification_Number": ("vehicle", "^vin|identification|fahrgestell"),
    "IP_Address_v4": ("ip_address", "^(?!ipv6)"),
    "IP_Address_v6": ("ip_address", "ipv6"),
    "US_Driving_License_Number": ("driver_license", "licen[cs]e|^dl"),
    "Swift_Code": ("", ""),
}
# A bank's code is not personal, so no kind stands for it.
_SWIFT = re.compile(r"(?i)(?:.*_)?(?:swift|bic)_?(?:bic|code)?")
Factor = Annotated[
    Literal["name", "description", "datatype", "values"],
    BeforeValidator(lambda word: str(word).lower()),
]


def _section(model: type[Config], name: str, description: str) -> Any:
    """Declare a factor's section, which older recipes spell with a capital."""
    spelt = AliasChoices(name, name.title())
    return Field(default_factory=model, validation_alias=spelt, description=description)


class Patterns(Config):
    regex: OneOrMany[Regex] = Field(default=[], description="Regexes, for the start of the text.")


class ValuePatterns(Config):
    regex: OneOrMany[Regex] = Field(default=[], description="Regexes, for a whole value.")

    ignored_keys = {"library": "the built-in info types have checks of their own"}

    @model_validator(mode="before")
    @classmethod
    def _type_follows_from_the_rest(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if key != "prediction_type"}


class DataTypes(Config):
    type: OneOrMany[str] = Field(default=[], description="Parts of the native type's name.")


class InfoType(Config):
    """Scores a column for one info type, by the weights of the factors that it matches."""

    prediction_factors_and_weights: dict[Factor, float] = Field(
        default={},
        validation_alias=AliasChoices(
            "prediction_factors_and_weights", "Prediction_Factors_and_Weights"
        ),
        description="The weights of `name`, `description`, `datatype` and `values`.",
    )
    exclude_name: OneOrMany[str] = Field(
        default=[],
        validation_alias=AliasChoices("exclude_name", "ExcludeName"),
        description="Columns that are never of this type.",
    )
    name: Patterns = _section(Patterns, "name", "For its name.")
    description: Patterns = _section(Patterns, "description", "For its description.")
    datatype: DataTypes = _section(DataTypes, "datatype", "For its type.")
    values: ValuePatterns = _section(ValuePatterns, "values", "For its sampled values.")

    def scores(self, field: Json, texts: list[str]) -> dict[str, float]:
        """Return the weighted score of each factor that a column matches."""
        name, native = simple_path(field["fieldPath"]), field.get("nativeDataType", "").lower()
        fitting = sum(any(re.fullmatch(r, t, re.I) for r in self.values.regex) for t in texts)
        described = field.get("description") or ""
        shares: dict[str, float] = {
            "name": any(re.match(regex, name, re.I) for regex in self.name.regex),
            "description": any(re.match(r, described, re.I) for r in self.description.regex),
            "datatype": any(each.lower() in native for each in self.datatype.type),
            "values": fitting / len(texts) if texts else 0,
        }
        weights = self.prediction_factors_and_weights.items()
        return {key: weight * shares[key] for key, weight in weights if weight and shares[key]}


class ClassifierOptions(Config):
    info_types: OneOrMany[str] | None = Field(default=None, description="Give only these.")
    info_types_config: dict[str, InfoType] = Field(
        default={}, description="Your own info types, and more patterns for the built-in ones."
    )
    confidence_level_threshold: float = Field(
        default=0.68, ge=0, le=1, description="The score that `info_types_config` must reach."
    )
    minimum_values_threshold: int = Field(
        default=50, ge=0, description="How many values its `values.regex` needs."
    )
    strip_exclusion_formatting: bool = Field(
        default=True, description="Compare `exclude_name` by its letters and digits alone."
    )

    @model_validator(mode="after")
    def _info_types_are_known(self) -> Self:
        known = [*INFO_TYPES, *self.info_types_config]
        for name in self.info_types or ():
            if name not in known:
                hint = did_you_mean(name, known)
                raise ValueError(f"`{name}` is not an info type.{hint}".removesuffix("."))
        for name, info_type in self.info_types_config.items():
            if name not in INFO_TYPES and not info_type.prediction_factors_and_weights:
                raise ValueError(f"`{name}` needs `prediction_factors_and_weights`")
        return self

    def offered(self, column: str) -> list[str]:
        """Return the info types that a column may get."""

        def plain(name: str) -> str:
            return re.sub(r"[\W_]", "", name).lower() if self.strip_exclusion_formatting else name

        own = self.info_types_config
        return [
            name
            for name in self.info_types or {**INFO_TYPES, **own}
            if name not in own or plain(column) not in map(plain, own[name].exclude_name)
        ]

    def predict(
        self, field: Json, found: Finding | None, texts: list[str]
    ) -> tuple[str, str] | None:
        """Return a column's info type and the reason. The recipe's own patterns come first."""
        column = simple_path(field["fieldPath"])
        offered, proposals = self.offered(column), []
        texts = texts if len(texts) >= self.minimum_values_threshold else []
        for name in filter(self.info_types_config.__contains__, offered):
            scores = self.info_types_config[name].scores(field, texts)
            if scores and round(sum(scores.values()), 6) >= self.confidence_level_threshold:
                reason = f"it matches the recipe's `{name}`"
                if "values" in scores:
                    reason += ", and its sampled values are of that form"
                proposals.append((sum(scores.values()), name, reason))
        if proposals:
            return max(proposals)[1:]
        for name in filter(INFO_TYPES.__contains__, offered):
            kind, signs = INFO_TYPES[name]
            if found and found.kind == kind and re.search(signs, found.sign):
                return name, found.reason
        if "Swift_Code" in offered and _SWIFT.fullmatch(column):
            return "Swift_Code", "its name is that of a bank's code"
        return None


class ClassifierEntry(Config):
    type: str = Field(default="datahub", description="Only `datahub`.")
    config: ClassifierOptions = Field(default_factory=ClassifierOptions, description="Its options.")


class Classification(Config):
    """Holds the options under `classification`."""

    enabled: bool = Field(default=False, description="Give columns DataHub's glossary terms.")
    sample_size: int = Field(default=100, ge=0, description="Rows to read of each table.")
    table_pattern: AllowDeny = Field(default_factory=AllowDeny, description="Which tables.")
    column_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which columns, as `TABLE.column`."
    )
    info_type_to_term: dict[str, str] = Field(
        default={}, description="By info type, a term's id or URN. Default: the type's name."
    )
    classifiers: list[ClassifierEntry] = Field(
        default_factory=lambda: [ClassifierEntry()], description="Of several, the last wins."
    )

    ignored_keys = {"max_workers": "columns are classified as their table is read"}

    @field_validator("info_type_to_term")
    @classmethod
    def _terms_are_valid(cls, terms: dict[str, str]) -> dict[str, str]:
        return {name: checked_name(term, "glossaryTerm") for name, term in terms.items()}

    @model_validator(mode="after")
    def _classifiers_are_built_in(self) -> Self:
        for entry in self.classifiers if self.enabled else ():
            if entry.type != "datahub":
                raise ValueError(
                    f"the classifier `{entry.type}` is a class of DataHub's, which cannot run "
                    "here. Use `type: datahub`, or the `classify` or the `call` transformer"
                )
        return self

    def takes(self, table: str) -> bool:
        """Return whether a table is to be classified."""
        return self.enabled and bool(self.classifiers) and self.table_pattern.allows(table)

    def mark(
        self, unit: WorkUnit, table: str, samples: Mapping[str, list[str]], ctx: Context
    ) -> None:
        """Add a term to each column that has an info type. `samples` are by the columns' names."""

        def wanted(column: str, urn: str) -> bool:
            offered = (name for each in self.classifiers for name in each.config.offered(column))
            allowed = self.column_pattern.allows(f"{table}.{column}")
            return allowed and urn in map(self._term, offered)

        keep_unchecked_marks(unit, ctx, wanted)
        found = findings(unit, ctx)
        for field in values_at(unit.aspects, "schemaMetadata.fields"):
            name = simple_path(field["fieldPath"])
            is_kept = is_marked(field, values_at(field, "glossaryTerms.terms.urn"))
            if is_kept or not self.column_pattern.allows(f"{table}.{name}"):
                continue
            for entry in reversed(self.classifiers):
                if best := entry.config.predict(field, found.get(name), samples.get(name, [])):
                    add_mark(field, self._term(best[0]), best[1])
                    break

    def _term(self, info_type: str) -> str:
        return to_urn(self.info_type_to_term.get(info_type, info_type), "glossaryTerm")
