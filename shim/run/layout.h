/* Placing things one after another in a part of the segment. Every process does it alike. */
#pragma once

#include <syncshim/policy.h>

struct layout {
    char *base; /* NULL to measure only */
    size_t size, inode_stride;
};

static inline void *layout_reserve(struct layout *layout, size_t size, size_t alignment)
{
    size_t offset = (layout->size + alignment - 1) / alignment * alignment;
    layout->size = offset + size;
    return layout->base ? layout->base + offset : NULL;
}

/* What one step of the policy takes of an inode's entry. */
static inline size_t inode_state_size(const struct policy *policy)
{
    return (policy->inode_size + 15) & ~(size_t)15;
}
