/* What build.rs puts into Lua's source. */

#include <stdint.h>
#include <string.h>

#include "lstate.h"

/* Comparing or hashing this many bytes takes about as long as one instruction. */
#define RUSSET_BYTES_A_STEP 16

/*
 * Lua hashes only 32 bytes of a string, so values that differ elsewhere all collide, and reading
 * many of them is quadratic. Here every byte counts. A string shorter than this gets the hash that
 * it has in Redis, so `pairs` and `cjson.encode` give a table's keys in the same order.
 */
#define RUSSET_LONG_STRING 256

static inline uint64_t russet_mix(uint64_t hash, const char *bytes) {
  uint64_t word;
  memcpy(&word, bytes, sizeof word);
  hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
  return hash ^ (hash >> 32);
}

/*
 * The hash of a long string, a word at a time. No error may be raised here, so the work only brings
 * the next call of the instruction hook forward.
 */
static inline unsigned int russet_hash(lua_State *L, const char *bytes, size_t length) {
  size_t steps = length / RUSSET_BYTES_A_STEP;
  uint64_t hash = length;
  for (size_t at = 0; at + sizeof hash < length; at += sizeof hash)
    hash = russet_mix(hash, bytes + at);
  hash = russet_mix(hash, bytes + length - sizeof hash);
  if (L->hookcount > 1)
    L->hookcount = steps < (size_t)L->hookcount ? L->hookcount - (int)steps : 1;
  return (unsigned int)hash;
}

/*
 * Spells a positive whole number as "%.14g" does, which takes the C library ten times as long. The
 * result is false for any other number.
 */
static inline int russet_spell_integer(char *text, lua_Number number) {
  if (!(number >= 1 && number < 1e14) || (lua_Number)(uint64_t)number != number) return 0;
  size_t length = 0;
  for (uint64_t rest = (uint64_t)number; rest > 0; rest /= 10) length++;
  text[length] = '\0';
  for (uint64_t rest = (uint64_t)number; rest > 0; rest /= 10) text[--length] = '0' + rest % 10;
  return 1;
}

/*
 * Counts a library function's work as that many instructions, and calls the hook when it is due. So
 * a pattern that backtracks can be killed, as a loop can. The hook may raise an error, and does not
 * read its second argument. The result is always true, so that a loop's condition can hold the call.
 */
static inline int russet_work(lua_State *L, size_t steps) {
  if (steps < (size_t)L->hookcount) {
    L->hookcount -= (int)steps;
  } else if (L->hook != NULL) {
    L->hookcount = L->basehookcount;
    L->hook(L, NULL);
  }
  return 1;
}

/* The value under a name in a table's own nodes, or NULL. */
static inline const TValue *russet_own_field(const Table *table, const TString *name) {
  const Node *node = &table->node[lmod(name->tsv.hash, sizenode(table))];
  for (; node != NULL; node = node->i_key.nk.next)
    if (ttisstring(&node->i_key.nk) && rawtsvalue(&node->i_key.nk) == name) return &node->i_val;
  return NULL;
}

/*
 * Reads a field without a call. The globals and `redis` are empty proxies, so it follows one
 * `__index` that is a table. The result is false where Lua's own lookup must decide.
 */
static inline int russet_read_field(lua_State *L, const Table *table, const TString *name, TValue *result) {
  const TValue *value = russet_own_field(table, name);
  if (value == NULL && table->metatable != NULL) {
    const TValue *index = russet_own_field(table->metatable, G(L)->tmname[TM_INDEX]);
    if (index != NULL && ttistable(index)) value = russet_own_field(hvalue(index), name);
  }
  if (value == NULL || ttisnil(value)) return 0;
  setobj2s(L, result, value);
  return 1;
}

/* As above, for any key. Of the numbers it knows those in the table's array, as in `KEYS[1]`. */
static inline int russet_read(lua_State *L, const TValue *from, const TValue *key, TValue *result) {
  if (!ttistable(from)) return 0;
  const Table *table = hvalue(from);
  if (ttisstring(key)) return russet_read_field(L, table, rawtsvalue(key), result);
  if (!ttisnumber(key) || !(nvalue(key) >= 1 && nvalue(key) <= table->sizearray)) return 0;
  int position = (int)nvalue(key);
  const TValue *value = &table->array[position - 1];
  if (position != nvalue(key) || ttisnil(value)) return 0;
  setobj2s(L, result, value);
  return 1;
}
