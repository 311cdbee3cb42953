/*
 * What clangd reads before each CUDA file, in place of clang's own wrapper. That wrapper fits only
 * the toolkits of its day, and declares the intrinsics itself. Here the toolkit declares them, as
 * it does for nvcc, so any clangd knows them all and finds their definitions in the toolkit.
 *
 * It is only for reading code: the toolkit also repeats some of <cmath> without constexpr. clang
 * rejects those lines, of which clangd says nothing, and keeps libstdc++'s.
 */
#if defined(__CUDA__) && !defined(__CUDACC__)
#pragma clang system_header
#define __CUDACC__

/* <math.h> would bring these in among the functions that are for both sides. */
#include <bits/stl_algobase.h>
#include <limits>

/* The toolkit has device functions of these names, which glibc uses too. */
#define __cosf __glibc_cosf
#define __exp10f __glibc_exp10f
#define __expf __glibc_expf
#define __log10f __glibc_log10f
#define __log2f __glibc_log2f
#define __logf __glibc_logf
#define __powf __glibc_powf
#define __sincosf __glibc_sincosf
#define __sinf __glibc_sinf
#define __tanf __glibc_tanf
#define __tanhf __glibc_tanhf

/* nvcc lets the toolkit add __device__ to a function of glibc afterwards, and clang does not. */
#pragma clang force_cuda_host_device begin
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#pragma clang force_cuda_host_device end

#undef __cosf
#undef __exp10f
#undef __expf
#undef __log10f
#undef __log2f
#undef __logf
#undef __powf
#undef __sincosf
#undef __sinf
#undef __tanf
#undef __tanhf

/* These are built into nvcc. */
__attribute__((device)) void __nv_tex_surf_handler(const char *, ...);
extern "C" __attribute__((device)) void __assert_fail(const char *, const char *, unsigned,
						      const char *);
#define __nv_is_extended_device_lambda_closure_type(type) false
#define __nv_is_extended_host_device_lambda_closure_type(type) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(type) false

/* With clang, CCCL takes the toolkit's version from the first. */
#include <cuda.h>
#include <cuda_runtime.h>
#include <new>

/* For a clangd that came without clang's own headers. */
#ifndef __CLANG_CUDA_WRAPPERS_NEW
__device__ void *operator new(size_t, void *) throw();
__device__ void *operator new[](size_t, void *) throw();
#endif

/* libstdc++ has the word within attributes. From clang 15 it is a keyword. */
#undef __noinline__
#if __clang_major__ < 15
#define __noinline__
#endif

/* CCCL has __host__ on deduction guides, which clang 22 refuses. It is the default anyway. */
#if __clang_major__ >= 22 && __has_include(<cuda/std/string_view>)
#include <cuda/__cccl_config>
#undef _CCCL_HOST
#define _CCCL_HOST
#endif

/* For a project that knows CUDA only by this macro. NVIDIA's libraries must see clang first. */
#ifdef CUDABOX_AS_NVCC
#if __has_include(<cuda/std/detail/__config>)
#include <cuda/std/detail/__config>
#endif
#define __NVCC__ 1
#endif
#endif
