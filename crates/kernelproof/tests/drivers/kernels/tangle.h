typedef ulong word;
#define CHECKED_ADD(a, b) ({ int x = (a), y = (b); x > INT_MAX - y ? x : x + y; })
