/* How a function of the API becomes a call of the runtime. */

/* Each object file has a copy of the client, and the linker keeps to one. */
#define EXPORTED __attribute__((weak))
/* For a name that the vendor's library has too. A process may have loaded that, as PyTorch does. */
#ifndef VENDOR
#define VENDOR __attribute__((weak, visibility("protected")))
#endif

typedef __UINT64_TYPE__ word;
word __kp_call(const char *name, const word *words, word count);

/* Defines a function that passes on its arguments. To read more than were given does no harm. */
#define EIGHT(X, n) X(n##0), X(n##1), X(n##2), X(n##3), X(n##4), X(n##5), X(n##6), X(n##7)
#define ALL(X) EIGHT(X, a), EIGHT(X, b), EIGHT(X, c)
#define PARAMETER(name) word name
#define ARGUMENT(name) name
#define FORWARD(linkage, symbol, name) \
  linkage word symbol(ALL(PARAMETER)) { return __kp_call(name, (word[]){ALL(ARGUMENT)}, 24); }
