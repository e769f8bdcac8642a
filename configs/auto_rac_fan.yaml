extends: auto_others
description: auto against the SCRCAC paper's stack on rac_fan (bring your own copy)
dataset: rac_fan
