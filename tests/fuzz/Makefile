# libFuzzer targets under ASan and UBSan. By default each makes a short run from a fixed seed; for
# a real search, which keeps what it learns in build/fuzz: make DURATION=600

ROOT := ../..
CLANG ?= clang++
OUT := $(ROOT)/build/fuzz/$(if $(DURATION),search,short)

# Optimising and tracing comparisons cost more than they would give a short run.
EFFORT := $(if $(DURATION),-O2,-O0 -fno-sanitize-coverage=trace-cmp)
FLAGS := -std=c++20 -gline-tables-only -I$(ROOT)/include -I$(ROOT)/src \
	-D_GLIBCXX_ASSERTIONS -fsanitize=fuzzer,address,undefined,float-cast-overflow \
	-fno-sanitize-recover=all $(EFFORT)
LIMITS := -timeout=20 -malloc_limit_mb=128 -rss_limit_mb=2048 -print_final_stats=1

in_src = $(patsubst $(ROOT)/src/%,%,$(sort $(wildcard $(addprefix $(ROOT)/src/,$1))))

model_SOURCES := base/text.cpp base/interrupt.cpp base/system_posix.cpp \
	$(call in_src,base/*json*.cpp model/*.cpp predict/*_forest.cpp)
model_SEEDS := $(ROOT)/tests/python/fixtures
model_OPTIONS := -dict=model.dict -max_len=8192
model_RUNS := 1000

libsvm_SOURCES := base/text.cpp data/libsvm.cpp
libsvm_SEEDS := libsvm_seeds
libsvm_OPTIONS := -max_len=1024
libsvm_RUNS := 5000

.PHONY: all model libsvm
all: model libsvm

model libsvm: %: $(OUT)/%_fuzzer
	$(if $(DURATION),,rm -rf $(OUT)/$*_corpus &&) mkdir -p $(OUT)/$*_corpus
	$< $(LIMITS) $($*_OPTIONS) -artifact_prefix=$(OUT)/$*_ \
		$(if $(DURATION),-max_total_time=$(DURATION),-seed=1 -runs=$($*_RUNS)) \
		$(OUT)/$*_corpus $($*_SEEDS) >$(OUT)/$*.log 2>&1 || { tail -n 80 $(OUT)/$*.log; exit 1; }
	@grep -E 'DONE|stat::' $(OUT)/$*.log

# One translation unit, so that the standard library is read and instantiated once.
$(OUT)/%_fuzzer: %_fuzzer.cpp Makefile
	mkdir -p $(OUT)
	$(CLANG) $(FLAGS) $(addprefix -include $(ROOT)/src/,$($*_SOURCES)) -MMD -MP $< -o $@

-include $(OUT)/*.d
