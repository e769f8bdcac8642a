"""Headers for the role inference benchmark. Many are deliberately outside the vocabulary of `init`."""

# The first header of each role is that of the clean table.
HEADER_VARIANTS = {
    "cement": ("Cement", "OPC 53", "CEM I 52.5", "cementdosage", "Portland", "Clinker blend", "X1", "c_kg"),
    "fly_ash": ("Fly ash", "PFA", "Class F", "flyashkg", "Pulverised fuel ash", "FA", "X2", "Coal residue"),
    "slag": ("Blast furnace slag", "GGBS", "Slag cement", "Grade 100 slag", "BFS", "X3", "Ironmaking waste"),
    "water": ("Water", "Free water", "H2O", "Batch water", "W", "X4", "Liquid", "Potable water (l/m3)"),
    "superplasticizer": ("Superplasticizer", "HRWR", "SP", "Glenium 51", "Water reducer", "X5", "Flow agent"),
    "fine": ("Fine aggregate", "Sand", "Dune sand", "0/4", "FA (kg/m3)", "Grit", "X6", "Limestone sand"),
    "coarse": ("Coarse aggregate", "Gravel", "20 mm", "Crushed limestone", "Ballast", "X7", "No. 57 stone"),
    "age": ("Age", "Curing days", "Test age (d)", "Maturity", "t", "X8", "Curing period", "Day of test"),
    "target": ("Compressive strength", "fc", "UCS (MPa)", "Result", "Crushing value", "Y", "f'c, measured"),
    "source": ("Source", "Ref.", "Laboratory", "Origin", "Supplier", "Campaign", "Paper ID", "Site name"),
}

_ROLES = (
    "cement",
    "fly_ash",
    "slag",
    "water",
    "superplasticizer",
    "fine",
    "coarse",
    "age",
    "target",
    "source",
)
TRANSLATIONS = tuple(
    dict(zip(_ROLES, headers.split("|"), strict=True))
    for headers in (
        "Zement|Flugasche|Hüttensand|Wasser|Fließmittel|Sand|Kies|Alter|Druckfestigkeit|Quelle",
        "Cemento|Ceniza volante|Escoria|Agua|Superplastificante|Arena|Grava|Edad|Resistencia|Fuente",
        "Цемент|Зола|Шлак|Вода|Суперпластификатор|Песок|Щебень|Возраст|Прочность|Источник",
        "水泥|粉煤灰|矿渣|水|减水剂|砂|石子|龄期|抗压强度|来源",
        "Çimento|Uçucu kül|Cüruf|Su|Akışkanlaştırıcı|Kum|Çakıl|Yaş|Basınç dayanımı|Kaynak",
        "Sementti|Lentotuhka|Kuona|Vesi|Notkistin|Hiekka|Sora|Ikä|Puristuslujuus|Lähde",
        "Semen|Abu terbang|Terak|Air|Pemlastis|Pasir|Kerikil|Umur|Kuat tekan|Sumber",
        "Cement|Flygaska|Slagg|Vatten|Flytmedel|Sand|Sten|Ålder|Tryckhållfasthet|Källa",
        "Cement|Popílek|Struska|Voda|Plastifikátor|Písek|Štěrk|Stáří|Pevnost v tlaku|Zdroj",
        "セメント|フライアッシュ|高炉スラグ|水|混和剤|細骨材|粗骨材|材齢|圧縮強度|出典",
    )
)

# Header, kind, and the range of the values; for a total, the roles that it sums.
DECOY_HEADERS = (
    ("Cement CaO", "property", 60, 66), ("Cement SSA", "property", 320, 420),
    ("Cement Blaine (m2/kg)", "property", 320, 420), ("Fly ash SiO2", "property", 45, 60),
    ("Fly ash LOI", "property", 1, 5), ("Slag activity", "property", 75, 110),
    ("Water pH", "property", 6.5, 8), ("Water hardness", "property", 120, 260),
    ("Sand FM", "property", 2.3, 3.1), ("Sand bulk (kg/m3)", "property", 1500, 1700),
    ("Gravel LA", "property", 18, 35), ("SP solids", "property", 20, 40),
    ("Cement price", "property", 120, 180), ("Cement 28d strength", "property", 45, 60),
    ("Mixing time (s)", "property", 60, 240), ("Cement storage days", "property", 5, 90),
    ("Tensile strength", "outcome", 2, 5), ("UPV", "outcome", 3800, 4800),
    ("Schmidt hammer", "outcome", 25, 50), ("Water absorption (%)", "outcome", 7, 3),
    ("Water permeability", "outcome", 40, 10), ("Slag concrete density", "outcome", 2250, 2450),
    ("Ed", "outcome", 25, 42), ("Fly ash mix abrasion", "outcome", 12, 4),
    ("Total aggregate", "total", ("fine", "coarse"), None), ("Aggregates", "total", ("fine", "coarse"), None),
    ("Powder", "total", ("cement", "fly_ash", "slag"), None),
    ("Cement + additions", "total", ("cement", "fly_ash", "slag"), None),
    ("Label in study", "label", None, None), ("Lab no.", "label", None, None),
    ("Mix ref", "label", None, None), ("Reference", "label", None, None),
)  # fmt: skip
