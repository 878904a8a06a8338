# The table of search strategies, from the names of their files. The Makefile includes this.

STRATEGIES := $(sort $(basename $(notdir $(wildcard base/search/strategies/*.c))))

$(BUILD)/strategies.c: FORCE
	@mkdir -p $(@D)
	@{ echo '#include "base/search/strategy.h"'; printf 'extern const Strategy nn_%s_strategy;\n' $(STRATEGIES); \
		echo 'const Strategy *const nn_strategies[] = {$(STRATEGIES:%=&nn_%_strategy,) NULL};'; \
		echo "const char nn_strategy_names[] = \"$$(echo $(STRATEGIES) | tr ' ' '|')\";"; } >$@.$$$$ && $(update)

$(BUILD)/strategies.o: $(BUILD)/strategies.c $(BUILD)/flags
	$(Q)$(COMPILE) -MMD -MP -c $< -o $@
