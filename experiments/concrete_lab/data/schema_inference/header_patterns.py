"""Regular expressions for column headers. They match whole words of `normalize_header` output."""

import re

from concrete_lab.data.dataset import Material


def _compile_words(*alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{'|'.join(alternatives)})(?![a-z])")


_RECYCLED = r"(?:recycl|recicl|rezykl|ricicl|reclaim)\w*"
_FINE = r"(?:fines?|fin|finos?|miudo|ince|\w*sand|sable|arena|areia|sabbia|zand)"
_COARSE = r"(?:coarse|course|grueso|graudo|grosso)"

# The first match is used, so specific patterns precede general ones.
MATERIAL_NAMES = {
    "superplasticizer": _compile_words(
        r"\w*plasti[czsf]\w*(?! (?:waste|fib|agg))(?<!\bplastic)|water reduc\w*|[hm]rwra?|wra?|spl?|pce|cha",
        r"fliessmittel|\w*akiskanlas\w*|\w*пластификатор|减水剂",
    ),
    "mineral_admixture": _compile_words(
        r"mineral\w*(?: (?:admix|addit)\w*)?|ma|scms?|p[ou]zz?ola\w*|additions?|zusatzstoffe?|pofa|s?cba",
        r"supplementary\w*(?: cement\w*)?|zeolite",
        r"(?:bagasse|palm oil fuel|wood|volcanic) ash",
    ),
    "admixture": _compile_words(
        r"admix\w*|adm|vma|viscosity \w+|aea?|air entr\w*|retard\w*|accelerat\w*|ad+it+iv\w*|adjuvant\w*",
        r"zusatzmittel|katki\w*|domieszka|добавка|外加剂",
    ),
    "activator": _compile_words(
        r"na ?oh|koh|na 2 si ?o 3|sodium \w+|water ?glass|activator|alkali(?:ne)? \w+"
    ),
    "fibre": _compile_words(r"fib(?:er|re|ra)s?|\w*fasern?|纤维"),
    "rice_husk_ash": _compile_words(r"rice husk\w*|rha"),
    "silica_fume": _compile_words(
        r"silica ?fumes?|micro ?sili\w*|csf|(?:fumee|humo) de silic[ae]|silica ativa|silikastaub|硅灰"
    ),
    "metakaolin": _compile_words(r"meta ?[kc]aol\w*|mk"),
    "fly_ash": _compile_words(
        r"fl\w?y ?ash|^ash|(?:[fc]|fuel|coal) ash|pfa|fla|flugasche|cendres?|cenizas?|cinzas?|ceneri|vliegas",
        r"ucucu kul|popiol|зола|粉煤灰",
    ),
    "slag": _compile_words(
        r"slag|g?g?bf?s|ggbf|blast ?furnace|huttensand|laitier|escoria|loppa|curuf|zuzel|шлак|矿渣|矿粉"
    ),
    "recycled_fine": _compile_words(
        rf"{_RECYCLED} (?:\w+ )?{_FINE}|{_FINE} (?:\w+ )?{_RECYCLED}|rfa|frc?a|rs"
    ),
    "other": _compile_words(r"rubber|plastic|pet|eps|bottom ash|marble|ceramic|perlite"),
    "recycled_coarse": _compile_words(rf"{_RECYCLED}(?! (?:water|glass|\w* ?powder))|rca|cra|ra|再生\w*"),
    "fine": _compile_words(
        rf"{_FINE}|nfa|fagg?|f agg\w*|fineagg\w*|(?:stone|quarry|crusher) dust|kum|piasek|песок|砂|细骨料"
    ),
    "coarse": _compile_words(
        rf"{_COARSE}|n?ca|cagg?|coarseagg\w*|gravel|kies|splitt|gravillons?|gravier|grava|brita"
    ),
    "limestone": _compile_words(r"lime ?stone\w*|lsp?|lp|lf|kalkstein\w*|calcaire|caliz[ao]|calcario"),
    "calcined_clay": _compile_words(r"clay|lc 3"),
    "glass_powder": _compile_words(r"glass ?powder|ground glass|w?gp"),
    "quartz_powder": _compile_words(r"quartz ?(?:powder|flour)|silica (?:powder|flour)|qp"),
    "filler": _compile_words(r"fillers?|fuller"),
    "nano_particles": _compile_words(r"nano\w*"),
    "water": _compile_words(r"\w*water|wtr|h 2 o|\w*wasser|eau|agua|acqua|su|woda|вода|水(?!泥|胶|灰)"),
    "cement": _compile_words(r"cemento?s?|o?pc|ppc|cem|cmt|zement\w*|cimento?|цемент|水泥"),
}
AGGREGATE = _compile_words(
    r"agg\w*|stones?|rock|granite|basalt|dolomite|granul\w*|aridos?|agreg\w*|\w*kornung|piedra|ghiaia|grind",
    r"kruszywo|zwir|щебень|石子?|粗骨料",
)
CUSTOM_MATERIALS = {
    material.name: material
    for material in (
        Material("calcined_clay", "addition", 2600),
        Material("glass_powder", "addition", 2500),
        Material("quartz_powder", "other", 2650),
        Material("filler", "other", 2650),
        Material("nano_particles", "addition", 2200),
        Material("activator", "other", 1450),
    )
}
# Abbreviations that the values must confirm, with the header score of each material that they may mean.
AMBIGUOUS_ABBREVIATIONS = {
    "fa": {"fly_ash": 0.9, "fine": 0.9},
    "s": {"fine": 0.9, "slag": 0.9},
    "sf": {"silica_fume": 0.9, "fibre": 0.75},
    "pc": {"cement": 0.9, "superplasticizer": 0.9},
    "ms": {"fine": 0.9, "silica_fume": 0.7},
    "ns": {"fine": 0.9, "nano_particles": 0.7},
    "cc": {"metakaolin": 0.7},
    "sl": {"slag": 0.7},
    "fm": {"superplasticizer": 0.85},
    "fs": {"fine": 0.85},
    "na": {"coarse": 0.85},
    "g": {"coarse": 0.85},
    "c": {"cement": 0.85},
    "z": {"cement": 0.85},
    "w": {"water": 0.85},
}
AMOUNT = _compile_words(
    r"amounts?|contents?|dosage|dose|quantity|qty|mass|weight|wt|used|component|\w*gehalt|menge|contenido",
    r"cantidad|teneur|consumo|kgs?|lbs?|cy|pcy|oz|cwt|gal|ml|ltr|lit(?:re|er)s?|cum|кг|用量|of|per|in|de",
)
# Words that specify a material without changing the quantity that a header names.
QUALIFIER = _compile_words(
    r"ordinary|portland|natural|normal|virgin|crushed|river|manufactured|mixing|free|eff|effective|efficace",
    r"total|net|added|extra|ground|granulated|condensed|calcined|powder|steel|chemical|agent|high|range|super",
    r"materials?|class|type|batched|actual|design|target|ssd|volantes?|iri|crumb|ash|i+|(?<=\d )mm|[^\W\d]",
)
HARDENED = _compile_words(r"(?<!parent )(?<!recycled )concrete(?! agg)|hardened|fresh|specimens?|cubes?")
TOTAL = _compile_words(r"total|sum|binders?|cementitious|powder content|paste|bindemittel|liant|tcm|cm")
_WATER_RATIO = r"w ?[cbzp]m?|[ae] c|water (?:to )?(?:cement\w*|binder|powder)|水胶比|水灰比"
WATER_RATIO = _compile_words(_WATER_RATIO)
RATIO = _compile_words(
    r"ratio|rapport|relacion|relacao|w ?[cbzp]m?|[ae] c|wz wert|percent\w*|pct|replac\w*|%|水胶比|水灰比|砂率"
)
PROPERTY = _compile_words(
    r"types?|typ|kind|class|grade|size|d ?max|length|diameter|aspect|density|specific \w+|sg|absorption",
    r"fineness|blaine|modulus|strength|moisture|crushing|abrasion|source|origin|brand|supplier|tipo|molarity",
    r"concentration|equivalent|index|fm|\w*art|\w*sorte",
)
SIZE = _compile_words(r"d ?max|max\w* (?:\w+ )?size|nmas|msa|fineness modulus|aspect ratio|molarity")
FIBRE_SIZE = _compile_words(r"length|diameter")

STRENGTH = _compile_words(
    r"compress\w*|comp|strengths?|str|[uc]?cs|f ?c(?:k|m|u|i|yl|ube)?|f \d+|r ?c(?:k|m)?|r \d+|σ ?c|sigma c",
    r"mpa|psi|ksi|n mm 2|breaks?|^(?:cube|cyl|cylinder|core|specimen) [\da-f]$",
    r"\w*festigkeit|resist[ae]n[cz]\w*|druksterkte|dayanim\w*|wytrzymalosc|прочность|\w*强度",
)
GENERIC_TARGET = _compile_words(r"^(?:y|target|output|response|results?|label)$")
# Words that accompany a test result without naming another property.
RESULT_QUALIFIER = _compile_words(
    r"results?|test\w*|measured|actual|concrete|cubes?|cyl\w*|cores?|specimens?|samples?|values?|variable",
    r"wet|days?|at|of|mm|megapascals|мпа|compresi[oó]n|basinc|no|[^\W\d]",
)
NOT_COMPRESSIVE = _compile_words(
    r"tensi\w*|flex\w*|split\w*|bond|shear|ruptur\w*|modulus|crack\w*|residual|s?ts|mor|lop|fct\w*|ft|em|gpa",
    r"\w*zugfestigkeit|trac[ct]\w*|tracao|pressure|grade|class|ratio|gain|standards?|kn|load|\w*抗[拉折]\w*",
)
SPECIFIED = _compile_words(
    r"specified|spec|design|target|required|nominal|characteristic|pred\w*|estimated|soll\w*"
)
RESCALED = _compile_words(r"log|ln|sqrt|normali[sz]ed|relative|ratio|index")
EFFICIENCY = _compile_words(r"efficiency|intensity|mpa (?:per )?kg")
DISPERSION = _compile_words(r"std|sd|stdev|dev|deviation|cov?|variance|error|range")
MEAN = _compile_words(r"mean|average|avg|ave|fcm|mittel\w*|moyenne|promedio|media")
OUTCOME = _compile_words(
    r"slump\w*|flow|spread|funnel|[lu] box|j ring|t 50+|vebe|air|density|unit (?:weight|wt)|weight|mass",
    r"porosity|absorption|shrinkage|creep|chloride|rcpt|charge|resistivity|permeability|carbonation|upv",
    r"penetration|depth|sorptivity|demand|retention|loss|conductivity",
    r"pulse|rebound|toughness|strain|setting|bleeding|failure|fracture|pass|result|cycles|fs|ec|e",
    r"ausbreit\w*|\w*dichte|luft\w*|affaissement|asentamiento|revenimiento|abatimento|坍落度",
)
COMPUTED = _compile_words(r"gwp|co 2|carbon(?! (?:fib|nano))|emissions?|cost|price|energy|measurements|count")
AGE = _compile_words(
    r"age|days?|(?:curing|testing) (?:time|period|duration)|\w*alter|edad|idade|eta|yas|wiek|tage|jours|dias",
    r"giorni|gun|echeance|возраст|龄期",
)
AGE_QUALIFIER = _compile_words(r"time|break|in|hours?|hrs?|weeks?|stagionatura|сут")
AGE_IN_NAME = re.compile(
    r"(?<![\d.])(\d{1,3}) ?(?:(d|days?|t|tagen?|j|jours?|dias?|gun\w*|сут\w*|天)|(h|hrs?|hours?))(?![a-z])"
)
STANDARD_AGES = (1, 2, 3, 7, 14, 21, 28, 56, 60, 90, 91, 120, 180, 360, 365)
CONDITION = _compile_words(r"curing|cure|temp\w*|\w*temperatur|humidity|rh|lagerung|curado|cura|养护\w*")

DATE = _compile_words(r"date|\w*datum|fecha|data|tarih\w*|дата|\w*日期|cast|poured|timestamp")
TESTING = _compile_words(r"test\w*|break|broken|crush\w*|pruf\w*|essai|ensa[yi]o|rotura")
SOURCE = _compile_words(
    r"refs?|references?|referen[cz]\w*|authors?|autore?s?|researchers?|study|studies|paper|article|citation",
    r"publication|literature|sources?|quelle|fuente|fonte|labs?|labor(?:ator\w*)?|plant|planta|werk|centrale",
    r"usine|doi|auteurs?|etude|estudi?o|studi[eo]|impianto|bron|fabriek|kaynak|yazar|tesis|zrodlo|wytwornia",
    r"источник|автор|завод|лаборатория|来源|文献|作者|实验室",
)
SOURCE_QUALIFIER = _compile_words(
    r"data|dataset|details|research|original|first|testing|name|number|no|nr|id|code|of|in|and|[^\W\d]"
)
CITATION_CELL = re.compile(r"\bet\.? al\b|[^\W\d]{3}\W+(?:19|20)\d\d\b|\b10\.\d{4,}/")
YEAR = _compile_words(r"year|jahr|annee|ano")
MIX_CODE = _compile_words(
    r"mix\w*|recipe|design|product|rezept\w*|\w*sorte\w*|mischung\w*|formul\w*|mezcla|traco|dosificacion",
    r"配合比\w*",
)
IDENTIFIER = _compile_words(
    r"s?no|nr|num|number|n|id|index|serial|sn|#|row|unnamed|ticket|batch|sample|specimen|truck|code|序号|编号"
)
SPECIMEN = _compile_words(
    r"specimens?|shape|geometry|mou?ld|(?:sample|cube|cylinder) (?:type|size)|\w*korper|eprouvette|probeta",
    r"试件\w*",
)
SPECIMEN_CELL = re.compile(r"cub[eo]|[cz][yi]l|prism|w[uü]rfel|\d ?[x×*] ?\d", re.IGNORECASE)
DATE_CELL = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}|\d{1,2}[- ./]+[^\W\d]{3,}[- ./,]+\d{2,4}|[^\W\d]{3,}\.? \d{1,2}, \d{4}"
)
REMARK = _compile_words(r"remarks?|notes?|comments?|description|name|label")
# The words that may accompany a header of each role without making it doubtful.
NON_INPUT_PATTERNS = (
    OUTCOME, NOT_COMPRESSIVE, STRENGTH, DISPERSION, MEAN, COMPUTED, SPECIFIED, IDENTIFIER, YEAR, SOURCE,
    MIX_CODE, PROPERTY, RATIO, RESULT_QUALIFIER, HARDENED, AGE,
    _compile_words(r"elastic\w*|direct|peak"),
)  # fmt: skip
CONDITION_PATTERNS = (CONDITION, AGE, AGE_QUALIFIER, RESULT_QUALIFIER, _compile_words("ambient|relative|deg"))
RATIO_PATTERNS = (
    RATIO, AGGREGATE, AMOUNT, QUALIFIER, TOTAL, *MATERIAL_NAMES.values(), _compile_words("to|fa|sf|ls"),
)  # fmt: skip
