include config.mk

/out/library.a: library.cpp
	$(COMPILE) -c -o library.o $<
	$(AR) rcs $@ library.o
