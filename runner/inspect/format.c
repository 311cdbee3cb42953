#include "inspect/format.h"

#include "config/profile.h"
#include "inspect/elf.h"
#include "inspect/fatbin.h"
#include "inspect/members.h"
#include "inspect/thin_archive.h"
#include "util/text.h"

enum { PE_POINTER_AT = 0x3c, PE_FLAGS_AT = 22, PE_FLAG_DLL = 0x2000 };

const struct platform *format_platform_of(int elf_machine)
{
	array_each (section, profile_file("platforms")) {
		const struct platform *known = platform_find(section->name);
		if (known && known->elf_machine == elf_machine)
			return known;
	}
	return NULL;
}

/* For messages about an ELF file with the machine code of another processor than the platform's. */
static const char *processor_name(const Elf32_Ehdr *header)
{
	bool is_32_bit = header->e_ident[EI_CLASS] == ELFCLASS32;
	if (header->e_machine == EM_AARCH64)
		return "AArch64";
	if (header->e_machine == EM_PPC64)
		return "POWER";
	/* The x32 ABI has the instructions of the 64-bit processor, in a 32-bit file. */
	if (header->e_machine == EM_386 || (header->e_machine == EM_X86_64 && is_32_bit))
		return "32-bit x86";
	const struct platform *known = format_platform_of(header->e_machine);
	return known && !is_32_bit ? known->title : "another processor";
}

const char *format_processor_of(const struct platform *platform)
{
	return processor_name(&(Elf32_Ehdr){.e_machine = platform->elf_machine});
}

/* NULL if the file is for the platform, is a cubin, or is too damaged to tell. */
static const char *foreign_elf_platform(const struct platform *platform, struct span head)
{
	Elf32_Ehdr header; /* The fields that are read lie at the same offsets in a 64-bit file. */
	if (!span_read(head, 0, &header, sizeof(header)))
		return NULL;
	if (header.e_ident[EI_DATA] == ELFDATA2MSB)
		return "a big-endian processor";
	if (header.e_ident[EI_DATA] != ELFDATA2LSB || header.e_machine == EM_CUDA)
		return NULL;
	if (!platform)
		platform = format_platform_of(header.e_machine);
	if (!platform || header.e_machine != platform->elf_machine ||
	    header.e_ident[EI_CLASS] == ELFCLASS32)
		return processor_name(&header);
	int system = header.e_ident[EI_OSABI];
	return system == ELFOSABI_SYSV || system == ELFOSABI_GNU ? NULL : "another system";
}

/* Windows programs are let pass: pip and setuptools carry some as data, on every platform. */
static bool is_windows_library(struct span head)
{
	uint32_t header;
	uint16_t flags;
	return span_has_at(head, 0, "MZ") &&
	       span_read(head, PE_POINTER_AT, &header, sizeof(header)) &&
	       span_has_at(head, header, "PE") &&
	       span_read(head, (uint64_t)header + PE_FLAGS_AT, &flags, sizeof(flags)) &&
	       flags & PE_FLAG_DLL;
}

static bool is_macos_binary(struct span head)
{
	/*
	 * A universal binary starts as a Java class does, but then has a small count of processors.
	 */
	unsigned char count[4];
	return span_has_at(head, 0, "\xcf\xfa\xed\xfe") ||
	       (span_has_at(head, 0, "\xca\xfe\xba\xbe") &&
		span_read(head, 4, count, sizeof(count)) && !count[0] && !count[1] && !count[2] &&
		count[3] < 10);
}

const char *format_foreign_platform(const struct platform *platform, struct span head)
{
	if (span_has_at(head, 0, ELFMAG))
		return foreign_elf_platform(platform, head);
	if (is_windows_library(head))
		return "Windows";
	return is_macos_binary(head) ? "macOS" : NULL;
}

/*
 * Other data may be named like a zip or a tarball, so the file must start as an archive does too.
 */
static bool is_bundle(const char *name, struct span head)
{
	static const char *const endings[] = {".zip",	 ".tar",     ".tgz",	".tar.gz",
					      ".tar.xz", ".tar.bz2", ".tar.zst"};
	static const char *const magics[] = {"PK\3\4", "\x1f\x8b", "\3757zXZ", "BZh",
					     "\x28\xb5\x2f\xfd"};
	bool is_named = false;
	for (size_t i = 0; i < COUNT(endings); i++)
		if (text_ends_with(name, endings[i]))
			is_named = true;
	for (size_t i = 0; is_named && i < COUNT(magics); i++)
		if (span_has_at(head, 0, magics[i]))
			return true;
	return text_ends_with(name, ".whl") ||
	       (is_named && span_has_at(head, TAR_MAGIC_AT, "ustar"));
}

/* Textures and point clouds are named .ptx too. */
static bool is_ptx(const char *name, struct span head)
{
	return text_ends_with(name, ".ptx") && span_find_text(head, 0, ".version") < head.length;
}

enum format format_of(const struct platform *platform, const char *name, struct span head)
{
	if (head.length > FORMAT_HEAD_LENGTH)
		head.length = FORMAT_HEAD_LENGTH;
	if (format_foreign_platform(platform, head))
		return FORMAT_FOREIGN;
	if (span_has_at(head, 0, ELFMAG))
		return FORMAT_ELF;
	if (span_has_at(head, 0, FATBIN_MAGIC))
		return FORMAT_FATBIN;
	if (span_has_at(head, 0, "!<arch>\n"))
		return text_ends_with(name, ".deb") ? FORMAT_BUNDLE : FORMAT_AR;
	if (span_has_at(head, 0, THIN_MAGIC))
		return FORMAT_THIN_AR;
	if (is_bundle(name, head))
		return FORMAT_BUNDLE;
	return is_ptx(name, head) ? FORMAT_PTX : FORMAT_OTHER;
}
