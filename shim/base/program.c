/* Looking at an executable before it runs. Safe in the child of vfork. */
#include "program.h"

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sys.h"
#include "text.h"

#if defined(__x86_64__)
enum { OWN_MACHINE = EM_X86_64 };
#else
enum { OWN_MACHINE = EM_AARCH64 };
#endif

enum { MAX_INTERPRETERS = 4 }; /* as in the kernel */

/* An executable's first bytes usually hold all that we want of it. */
struct executable {
    long fd, length;
    union {
        char text[1024];
        Elf64_Ehdr elf;
    };
};

static bool read_at(const struct executable *file, void *buffer, size_t size, uint64_t offset)
{
    if (file->length < (long)size || offset > (uint64_t)file->length - size)
        return sys(SYS_pread64, file->fd, buffer, size, offset) == (long)size;
    memcpy(buffer, file->text + offset, size);
    return true;
}

struct note {
    Elf64_Nhdr header;
    char name[4];
};

static bool is_from(const struct note *note, const char name[4])
{
    return memcmp(note->name, name, sizeof note->name) == 0;
}

static uint64_t size_of(const struct note *note)
{
    return sizeof note->header + ((note->header.n_namesz + 3UL) & ~3UL) +
           ((note->header.n_descsz + 3UL) & ~3UL);
}

static bool has_note_at(const Elf64_Phdr *segment, uint64_t at)
{
    return at + sizeof(struct note) <= segment->p_filesz && at < 4096;
}

static bool has_go_note(const struct executable *file, const Elf64_Phdr *segment)
{
    struct note note = {0};
    for (uint64_t at = 0; has_note_at(segment, at); at += size_of(&note)) {
        if (!read_at(file, &note, sizeof note, segment->p_offset + at))
            return false;
        if (is_from(&note, "Go\0"))
            return true;
    }
    return false;
}

static void read_own_notes(const Elf64_Phdr *segment, const char *loaded, struct program *self)
{
    struct note note;
    for (uint64_t at = 0; has_note_at(segment, at); at += size_of(&note)) {
        memcpy(&note, loaded + at, sizeof note);
        self->is_go |= is_from(&note, "Go\0");
        if (is_from(&note, "GNU") && note.header.n_type == NT_GNU_BUILD_ID &&
            note.header.n_descsz >= sizeof self->fingerprint &&
            at + size_of(&note) <= segment->p_filesz)
            memcpy(&self->fingerprint, loaded + at + sizeof note, sizeof self->fingerprint);
    }
}

/* The first object is the program. A note outside every loaded segment is not in memory. */
static int examine_self(struct dl_phdr_info *program, size_t size, void *result)
{
    (void)size;
    struct program *self = result;
    const Elf64_Ehdr *header = NULL;
    const Elf64_Phdr *first = program->dlpi_phdr, *end = first + program->dlpi_phnum;
    for (const Elf64_Phdr *load = first; load < end; load++) {
        if (load->p_type != PT_LOAD || !(load->p_flags & PF_R))
            continue;
        if (load->p_offset == 0 && load->p_filesz >= sizeof *header)
            header = (const void *)(program->dlpi_addr + load->p_vaddr);
        for (const Elf64_Phdr *note = first; note < end; note++)
            if (note->p_type == PT_NOTE && note->p_vaddr >= load->p_vaddr &&
                note->p_vaddr + note->p_filesz <= load->p_vaddr + load->p_filesz)
                read_own_notes(note, (char *)(program->dlpi_addr + note->p_vaddr), self);
    }
    /* Stripping keeps the build's id, but moves the table of sections. */
    self->fingerprint = header && self->fingerprint ? self->fingerprint + header->e_shoff : 0;
    return 1;
}

struct program program_self(void)
{
    struct program self = {0};
    dl_iterate_phdr(examine_self, &self);
    return self;
}

/* The section's bytes in a file of `size` bytes, or NULL if they are not all there. */
static const void *section_in(const char *image, size_t size, const Elf64_Shdr *section)
{
    bool fits = section->sh_offset <= size && section->sh_size <= size - section->sh_offset;
    return fits ? image + section->sh_offset : NULL;
}

static bool image_defines(const char *image, size_t size, const char *prefix)
{
    const Elf64_Ehdr *header = (const void *)image;
    const Elf64_Shdr *sections = section_in(
        image, size,
        &(Elf64_Shdr){.sh_offset = header->e_shoff, .sh_size = header->e_shnum * sizeof *sections});
    size_t length = strlen(prefix);
    for (unsigned i = 0; sections && i < header->e_shnum; i++) {
        if (sections[i].sh_type != SHT_SYMTAB || sections[i].sh_link >= header->e_shnum)
            continue;
        const Elf64_Shdr *strings = &sections[sections[i].sh_link];
        const Elf64_Sym *table = section_in(image, size, &sections[i]);
        const char *names = section_in(image, size, strings);
        for (size_t n = 0; table && names && n < sections[i].sh_size / sizeof *table; n++)
            if (table[n].st_shndx != SHN_UNDEF && ELF64_ST_TYPE(table[n].st_info) == STT_FUNC &&
                table[n].st_name + length <= strings->sh_size &&
                memcmp(names + table[n].st_name, prefix, length) == 0)
                return true;
    }
    return false;
}

int program_self_defines(const char *prefix)
{
    long fd = sys(SYS_openat, AT_FDCWD, "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (int)fd;
    long size = sys(SYS_lseek, fd, 0, SEEK_END);
    long image = sys(SYS_mmap, NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    sys(SYS_close, fd);
    if (image < 0)
        return (int)image;
    bool found = image_defines((const char *)image, (size_t)size, prefix);
    sys(SYS_munmap, image, size);
    return found;
}

/* The names of the loaders are /lib/ld-musl-ARCH.so.1 and, for glibc, .../ld-linux-ARCH.so.N. */
static bool has_other_libc(const struct executable *file, const Elf64_Phdr *segment)
{
    char loader[128] = "";
    read_at(file, loader, sizeof loader - 1, segment->p_offset);
#ifdef __GLIBC__
    return strstr(loader, "/ld-musl-");
#else
    return strstr(loader, "/ld-linux");
#endif
}

/* The loader itself has no interpreter either, but has a name, and preloads when run by hand. */
static bool has_library_name(const struct executable *file, const Elf64_Phdr *segment)
{
    Elf64_Dyn entry = {0};
    for (uint64_t at = 0; at < segment->p_filesz; at += sizeof entry)
        if (!read_at(file, &entry, sizeof entry, segment->p_offset + at) ||
            entry.d_tag == DT_SONAME)
            break;
    return entry.d_tag == DT_SONAME;
}

static const char *format_obstacle(const struct executable *file)
{
    const Elf64_Ehdr *header = &file->elf;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != OWN_MACHINE)
        return "is built for another architecture";
    bool dynamic = false;
    for (uint64_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment = {0};
        if (!read_at(file, &segment, sizeof segment, header->e_phoff + i * header->e_phentsize))
            return NULL;
        if (segment.p_type == PT_NOTE && has_go_note(file, &segment))
            return "is written in Go, which makes its system calls without libc";
        if (segment.p_type == PT_INTERP && has_other_libc(file, &segment))
            return "is built for another C library, and may not start with ours";
        if (segment.p_type == PT_INTERP ||
            (!dynamic && segment.p_type == PT_DYNAMIC && has_library_name(file, &segment)))
            dynamic = true;
    }
    return dynamic ? NULL : "is statically linked";
}

static const char *privilege_obstacle(const char *path)
{
    struct stat status = {0};
    if (sys(SYS_newfstatat, AT_FDCWD, path, &status, 0) < 0)
        return NULL;
    if ((status.st_mode & S_ISUID) && status.st_uid != (uid_t)sys(SYS_getuid))
        return "is setuid, so the loader ignores LD_PRELOAD";
    if ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) &&
        status.st_gid != (gid_t)sys(SYS_getgid))
        return "is setgid, so the loader ignores LD_PRELOAD";
    if (sys(SYS_getxattr, path, "security.capability", NULL, 0) > 0 && sys(SYS_getuid) != 0)
        return "has file capabilities, so the loader ignores LD_PRELOAD";
    return NULL;
}

const char *program_obstacle(const char *path)
{
    enum { FIRST_LINE = 256 }; /* as much of a script as the kernel reads */
    char interpreter[FIRST_LINE + 1];

    for (int depth = 0; depth <= MAX_INTERPRETERS; depth++) {
        struct executable start = {
            .fd = sys(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
        if (start.fd < 0)
            return privilege_obstacle(path);
        start.length = sys(SYS_pread64, start.fd, start.text, sizeof start.text, 0);
        bool elf = memcmp(start.text, ELFMAG, SELFMAG) == 0;
        const char *obstacle = elf ? format_obstacle(&start) : NULL;
        sys(SYS_close, start.fd);
        if (elf)
            return obstacle ? obstacle : privilege_obstacle(path);
        if (memcmp(start.text, "#!", 2) != 0)
            break;
        start.text[FIRST_LINE] = '\0';
        const char *name = start.text + 2 + strspn(start.text + 2, " \t");
        struct text text = text_in(interpreter, sizeof interpreter);
        text_add_bytes(&text, name, strcspn(name, " \t\n"));
        path = interpreter;
    }
    return NULL;
}

static bool is_executable(const char *path)
{
    struct stat status = {0};
    return sys(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0 && S_ISREG(status.st_mode) &&
           sys(SYS_faccessat, AT_FDCWD, path, X_OK) == 0;
}

bool program_find(const char *name, const char *search_path, char found[PATH_MAX])
{
    const char *directory = search_path ? search_path : "/bin:/usr/bin";
    if (strchr(name, '/'))
        directory = "";
    for (;; directory++) {
        size_t length = strcspn(directory, ":");
        struct text text = text_in(found, PATH_MAX);
        text_add_bytes(&text, directory, length);
        text_add(&text, length ? "/" : "");
        text_add(&text, name);
        if (!text.cut && is_executable(found))
            return true;
        directory += length;
        if (!*directory)
            return false;
    }
}
