/*
 * From gcc 13, <iostream> leaves it to libstdc++ to set up std::cout, and refers to this symbol to
 * make sure of a library that does. An older one does not, and the definition in the compiler's own
 * archive would bring a private std::cout with it. This one sets up the shared streams instead.
 */
#define HIDDEN __attribute__((visibility("hidden")))

HIDDEN void ios_base_library_init(void) __asm__("_ZSt21ios_base_library_initv");
void construct_streams(void *init) __asm__("_ZNSt8ios_base4InitC1Ev");
void destroy_streams(void *init) __asm__("_ZNSt8ios_base4InitD1Ev");

static char streams;

void ios_base_library_init(void)
{
}

/* Before every constructor of the program's own, and after every destructor. */
__attribute__((constructor(101))) static void start(void)
{
	construct_streams(&streams);
}

__attribute__((destructor(101))) static void finish(void)
{
	destroy_streams(&streams);
}
