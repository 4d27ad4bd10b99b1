/* What an extension needs to make an empty Python module, whose import registers its operators. */
#pragma once

struct PyObject;
struct PyModuleDef {
  int head;
  const char *name, *doc;
  long size;
  void *methods, *others[4];
};
#define PyModuleDef_HEAD_INIT 0
#define PyMODINIT_FUNC extern "C" PyObject *
inline PyObject *PyModule_Create(PyModuleDef *) { return nullptr; }
