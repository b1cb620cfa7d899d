# The targets `test` and `event`. Compiling the bench takes a few minutes, and a path without spaces.
PROGRAM = build/online/bench
OBJECTS = build/online/objects
SLOW = 'Slow.cpp|Syms.cpp'

test: $(PROGRAM)
	$(PYTHON) player.py test $(PROGRAM)

event: $(PROGRAM)
	$(PYTHON) player.py event $(PROGRAM) "$$EVENT"

# The C++ is compiled as two files, since each would else spend seconds on the same headers.
$(PROGRAM): bench/lanes.vlt src/online_blocks.v src/online_lanes.v src/online_core.v bench/bench.cpp
	rm -rf $(OBJECTS) && mkdir -p $(OBJECTS)
	verilator --cc --exe --x-initial unique --top-module $(TOP) --prefix Vonline_core -Mdir $(OBJECTS) -o ../bench \
		--output-split 10000000 --output-split-cfuncs 1000 $(abspath $^)
	cd $(OBJECTS) && ls V*.cpp | grep -Ev $(SLOW) | sed 's/.*/#include "&"/' > fast.cpp
	cd $(OBJECTS) && ls V*.cpp | grep -E $(SLOW) | sed 's/.*/#include "&"/' > slow.cpp
	$(MAKE) -j 2 -C $(OBJECTS) -f Vonline_core.mk OPT_FAST=-O1 VM_PARALLEL_BUILDS=1 \
		VM_CLASSES_FAST=fast VM_CLASSES_SLOW=slow VM_SUPPORT_FAST= VM_SUPPORT_SLOW=
