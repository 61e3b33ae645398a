// The local memory through which a work-group's collective functions pass their values. All calls
// in a kernel share it: see `families/collective.rs`, which also says what each array has room for.

#define ARRAY(name, type, length) \
    local type *name(void) {      \
        local type array[length]; \
        return array;             \
    }

//@ __weft_items_i32
ARRAY(__weft_items_i32, uint, 4096)

//@ __weft_items_i64
ARRAY(__weft_items_i64, ulong, 4096)

//@ __weft_totals
ARRAY(__weft_totals, ulong, 32)

//@ __weft_answers
ARRAY(__weft_answers, ulong, 32)
