FLAGS = -rdc=true --extended-lambda -Xcompiler -fPIC --threads $(JOBS)
PARTS = device.o one.o two.o private1.o private2.o generated.o

all: /out/all.tar.gz /out/program.gz

main.o: main.cu
	$(NVCC) $(FLAGS) -g -G -c -o $@ $<
device.o: device.cu
	$(NVCC) $(FLAGS) -lineinfo -c -o $@ $<
one.o: twice.cu
	$(NVCC) $(FLAGS) -DVARIANT=1 -DNAME=from_one -c -o $@ $<
two.o: twice.cu
	$(NVCC) $(FLAGS) -DVARIANT=2 -DNAME=from_two -g -c -o $@ $<
private%.o: private.cu
	$(NVCC) $(FLAGS) -DVARIANT=$* -c -o $@ $<
generated.cu: generated.cu.in
	sed s/@WORD@/make/ $< >$@
generated.o: generated.cu
	$(NVCC) $(FLAGS) -lineinfo -c -o $@ $<

# In the order that the file system lists them.
/out/libparts.a: $(PARTS)
	$(AR) rcs $@ $$(find . -name '*.o' ! -name main.o)
/out/libparts.so: $(PARTS)
	$(NVCC) $(FLAGS) -shared -o $@ $^
/out/program: main.o $(PARTS)
	$(NVCC) $(FLAGS) -o $@ $^
/out/generated.cubin: generated.cu
	$(NVCC) -G -cubin -o $@ $<

/out/program.gz: /out/program
	gzip -k $<
/out/all.tar.gz: /out/libparts.a /out/libparts.so /out/program /out/generated.cubin
	mkdir bundle
	cp $^ bundle
	tar czf $@ bundle
