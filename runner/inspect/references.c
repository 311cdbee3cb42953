#include "inspect/references.h"

#include <stdlib.h>
#include <string.h>

/* The x86-64 instructions that call a function, or take its address or that of a string. */
enum { OP_CALL = 0xe8, OP_JUMP = 0xe9, OP_LEA = 0x8d, OP_TWO_BYTES = 0x0f };
enum { JUMP_IF_MASK = 0xf0, OP_JUMP_IF = 0x80, MOVE_MASK = 0xf8, OP_MOVE_CONSTANT = 0xb8 };
enum { OPERAND_MASK = 0xc7, OPERAND_RELATIVE = 0x05 };
/* Two bytes of the instruction, and the four of the address. */
enum { PATTERN_LENGTH = 6 };

/* The same for Arm64, where each instruction is one word: the bits that tell it, and their value.
 */
#define IS_BRANCH(word) (((word)&0x7c000000) == 0x14000000) /* B and BL */
#define IS_CALL(word) (((word)&0xfc000000) == 0x94000000)
#define IS_ADR(word) (((word)&0x9f000000) == 0x10000000)
#define IS_ADRP(word) (((word)&0x9f000000) == 0x90000000)
#define IS_ADD(word) (((word)&0xffc00000) == 0x91000000) /* Of a constant below 4096. */
enum { ARM_REGISTERS = 32, ARM_SCRATCH_REGISTERS = 19, ARM_PAGE = 4096 };

bool references_can_read(const struct elf_file *elf)
{
	return elf->header.e_machine == EM_X86_64 || elf->header.e_machine == EM_AARCH64;
}

static int compare_addresses(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
	if (first == second)
		return 0;
	return first < second ? -1 : 1;
}

static bool is_target(const struct addresses *targets, uint64_t address)
{
	return bsearch(&address, targets->items, targets->count, sizeof(address),
		       compare_addresses) != NULL;
}

/* The address that the bytes refer to, if they are the end of such an instruction; else 0. */
static uint64_t destination(const unsigned char *bytes, uint64_t address, bool is_fixed)
{
	int32_t value;
	memcpy(&value, bytes + 2, sizeof(value));
	bool is_relative = bytes[1] == OP_CALL || bytes[1] == OP_JUMP ||
			   (bytes[0] == OP_TWO_BYTES && (bytes[1] & JUMP_IF_MASK) == OP_JUMP_IF) ||
			   (bytes[0] == OP_LEA && (bytes[1] & OPERAND_MASK) == OPERAND_RELATIVE);
	if (is_relative)
		return address + PATTERN_LENGTH + value;
	return is_fixed && (bytes[1] & MOVE_MASK) == OP_MOVE_CONSTANT ? (uint32_t)value : 0;
}

/*
 * This tries every offset, where a disassembler would follow the instructions. Other bytes hardly
 * ever have both the right opcode and one of a few hundred values out of four billion.
 */
static bool x86_code_refers(const struct elf_file *elf, const struct section *section,
			    const struct addresses *targets, uint64_t skip, uint64_t skip_end)
{
	struct window window = {.span = section->contents};
	for (uint64_t at = 0;; at++) {
		const unsigned char *bytes = window_at(&window, at, PATTERN_LENGTH);
		if (!bytes)
			return false;
		uint64_t address = section->header.sh_addr + at;
		uint64_t to = destination(bytes, address, elf->header.e_type == ET_EXEC);
		uint64_t opcode = address + 1;
		if (to && (opcode < skip || opcode >= skip_end) && is_target(targets, to))
			return true;
	}
}

static uint32_t bits_of(uint32_t word, int first, int count)
{
	return word >> first & ((1U << count) - 1);
}

static int64_t with_sign(uint32_t value, int count)
{
	return value >> (count - 1) ? (int64_t)value - ((int64_t)1 << count) : (int64_t)value;
}

/*
 * The address that an instruction refers to, or 0. Most take two: ADRP puts a page into a register,
 * and an ADD, maybe much later, adds the rest. `held` has what each register was last given in
 * that way, or 0.
 */
static uint64_t arm_destination(uint32_t word, uint64_t address, uint64_t *held)
{
	uint64_t *result = &held[bits_of(word, 0, 5)], source = held[bits_of(word, 5, 5)];
	int64_t distance = with_sign(bits_of(word, 5, 19) << 2 | bits_of(word, 29, 2), 21);
	if (IS_CALL(word))
		memset(held, 0, ARM_SCRATCH_REGISTERS * sizeof(*held));
	if (IS_BRANCH(word))
		return address + with_sign(bits_of(word, 0, 26), 26) * (int64_t)sizeof(word);
	if (IS_ADRP(word))
		*result = address - address % ARM_PAGE + distance * ARM_PAGE;
	else if (IS_ADR(word))
		*result = address + distance;
	else if (IS_ADD(word))
		*result = source ? source + bits_of(word, 10, 12) : 0;
	return IS_ADR(word) || IS_ADD(word) ? *result : 0;
}

static bool arm_code_refers(const struct section *section, const struct addresses *targets,
			    uint64_t skip, uint64_t skip_end)
{
	struct window window = {.span = section->contents};
	uint64_t held[ARM_REGISTERS] = {0};
	uint32_t word;
	for (uint64_t at = 0; window_read(&window, at, &word, sizeof(word)); at += sizeof(word)) {
		uint64_t address = section->header.sh_addr + at;
		if (address >= skip && address < skip_end)
			continue;
		uint64_t to = arm_destination(word, address, held);
		if (to && is_target(targets, to))
			return true;
	}
	return false;
}

/* Looks at the 8 bytes at `offset` in each record of a table. */
static bool table_refers(struct span table, size_t record, size_t offset,
			 const struct addresses *targets)
{
	struct window window = {.span = table};
	uint64_t pointer;
	for (uint64_t at = offset; window_read(&window, at, &pointer, sizeof(pointer));
	     at += record)
		if (is_target(targets, pointer))
			return true;
	return false;
}

bool references_any(const struct elf_file *elf, struct addresses *targets, uint64_t skip,
		    uint64_t skip_end)
{
	if (!targets->count)
		return false;
	qsort(targets->items, targets->count, sizeof(*targets->items), compare_addresses);
	/* Pointers stand in the data of a program with a fixed address, else in its relocations. */
	bool is_fixed = elf->header.e_type == ET_EXEC;
	struct section section;
	for (size_t index = 1; elf_section(elf, index, &section); index++) {
		const GElf_Shdr *header = &section.header;
		bool refers = false;
		if (!(header->sh_flags & SHF_ALLOC))
			continue;
		if (header->sh_flags & SHF_EXECINSTR)
			refers = elf->header.e_machine == EM_AARCH64
					 ? arm_code_refers(&section, targets, skip, skip_end)
					 : x86_code_refers(elf, &section, targets, skip, skip_end);
		else if (header->sh_type == SHT_RELA)
			refers = table_refers(section.contents, sizeof(GElf_Rela),
					      offsetof(GElf_Rela, r_addend), targets);
		else if (header->sh_type == SHT_PROGBITS && is_fixed)
			refers = table_refers(section.contents, sizeof(uint64_t), 0, targets);
		if (refers)
			return true;
	}
	return false;
}
