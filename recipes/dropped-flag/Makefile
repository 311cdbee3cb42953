/out/kernel.fatbin: kernel.cu
	nvcc -cubin -arch=sm_80 -o kernel.cubin $<
	fatbinary --create=$@ -64 --image=profile=sm_80,file=kernel.cubin
