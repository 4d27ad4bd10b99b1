// expect: bounds
// flags: --local-size 1 --num-groups 1 --buffer a=16 --buffer b=16
// However far an index goes, the pointer keeps its object.
kernel void stray_into_neighbour(global char *a, global char *b) { a[(size_t)b - (size_t)a] = 1; }
