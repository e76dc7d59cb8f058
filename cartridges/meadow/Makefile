# Needs sdcc (4.2.0, as Debian packages it) and Python 3.11 or later.
PYTHON ?= python3
SHIPPED := ../../src/ramcade/games/library/meadow.gb
OBJECTS := $(addprefix build/,machine.rel main.rel video.rel page.rel view.rel world.rel party.rel battle.rel data.rel)
CC := sdcc -msm83 --std-c11 --opt-code-speed --Werror -I src -I build

# -yN leaves the logo out of the header.
build/meadow.gb: $(OBJECTS)
	sdcc -msm83 --no-std-crt0 --code-loc 0x0200 --data-loc 0xC200 -o build/meadow.ihx $(OBJECTS)
	makebin -Z -yN -yj -yn MEADOW build/meadow.ihx $@

build/data.c: $(wildcard tools/*.py art/*.txt) world.txt
	mkdir -p build
	$(PYTHON) tools/convert.py build

build/data.rel: build/data.c src/meadow.h
	$(CC) -c -o $@ $<

build/%.rel: src/%.s build/data.c
	sdasgb -o $@ $<

build/%.rel: src/%.c $(wildcard src/*.h) build/data.c
	$(CC) -c -o $@ $<

install: build/meadow.gb
	cp $< $(SHIPPED)

check: build/meadow.gb
	cmp $< $(SHIPPED)

clean:
	rm -rf build

.PHONY: install check clean
.DELETE_ON_ERROR:
