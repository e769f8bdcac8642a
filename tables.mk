# The tables under results/. A study whose data cannot be had is named and skipped.
STUDY_PATTERNS := scrcac_* fly_ash* ggbfs* rac_* rha_* auto_* general_* intervals_* neural_*
STUDIES ?= $(basename $(notdir $(sort $(wildcard $(STUDY_PATTERNS:%=configs/%.yaml)))))
INSTALLED := $(VENV)/installed$(if $(filter neural_%,$(STUDIES)),-torch)
QUICK_STUDIES := ggbfs ggbfs_equation rac_phoeuk_review
# The drift that a figure may show: absolute up to a size of 1, and relative above it.
TOLERANCE ?= 0.01
# Further options of `concrete run`, such as RUN_FLAGS="--jobs 4".
RUN_FLAGS ?=

# Networks and tuning magnify rounding, so every processor that can uses the same vector instructions.
ifneq ($(shell grep -s -m1 -o avx2 /proc/cpuinfo),)
INSTRUCTIONS := OPENBLAS_CORETYPE=Haswell NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR"
endif

.PHONY: tables check-tables check-tables-quick

# $(call regenerate,STUDIES,DIRECTORY,OPTIONS OF `concrete tables`). The stamp tells this run's results from
# those that an earlier run left for a study that is now skipped. One study alone gets no subdirectory.
define regenerate
@set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; touch "$$work/stamp"; \
$(INSTRUCTIONS) $(CONCRETE) run $(1:%=configs/%.yaml) --skip-missing $(RUN_FLAGS) --out "$2$(if $(word 2,$1),,/$1)"; \
set --; for name in $1; do \
	if [ -n "$$(find "$2/$$name/run.json" -newer "$$work/stamp" 2>/dev/null)" ]; then set -- "$$@" "$2/$$name"; fi; \
done; \
if [ $$# -gt 0 ]; then $(CONCRETE) tables "$$@" --out results $3; fi
endef

tables: $(INSTALLED)
	$(call regenerate,$(STUDIES),results,)

check-tables: $(INSTALLED)
	$(call regenerate,$(STUDIES),$$work,--check --tolerance $(TOLERANCE))

check-tables-quick: install
	$(call regenerate,$(QUICK_STUDIES),$$work,--check --tolerance $(TOLERANCE))
