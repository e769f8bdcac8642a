extends: rac_review
description: The RAC review's models on Phoeuk and Kwon's compressive strengths, which the review did not use
dataset: rac_phoeuk
