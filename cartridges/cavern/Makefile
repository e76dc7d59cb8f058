# Needs cc65 (2.19, as Debian packages it) and Python 3.11 or later.
PYTHON ?= python3
SHIPPED := ../../src/ramcade/games/library/cavern.nes
OBJECTS := $(addprefix build/,machine.o ram.o data.o main.o hero.o enemies.o world.o)

build/cavern.nes: cavern.cfg $(OBJECTS)
	ld65 -C cavern.cfg -m build/cavern.map -o $@ $(OBJECTS) none.lib

build/data.s: $(wildcard tools/*.py art/*.txt) rooms.txt
	mkdir -p build
	$(PYTHON) tools/convert.py build

build/data.o: build/data.s
	ca65 -o $@ $<

build/%.o: src/%.s src/ram.inc build/data.s
	ca65 -o $@ $<

build/%.o: src/%.c src/cavern.h build/data.s
	cc65 -t none -Oirs --static-locals -I build -o build/$*.s $<
	ca65 -o $@ build/$*.s

install: build/cavern.nes
	cp $< $(SHIPPED)

check: build/cavern.nes
	cmp $< $(SHIPPED)

clean:
	rm -rf build

.PHONY: install check clean
.DELETE_ON_ERROR:
