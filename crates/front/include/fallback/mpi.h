/* The commonest part of MPI, so that host code that uses it parses. */
#pragma once

typedef int MPI_Comm, MPI_Datatype, MPI_Op, MPI_Request;
struct MPI_Status {};
enum {
  MPI_SUCCESS,
  MPI_COMM_WORLD,
  MPI_DATATYPE_NULL,
  MPI_BYTE,
  MPI_CHAR,
  MPI_INT,
  MPI_FLOAT,
  MPI_DOUBLE,
  MPI_SUM,
  MPI_MIN,
  MPI_MAX,
  MPI_MAX_ERROR_STRING,
  MPI_MAX_PROCESSOR_NAME,
};
#define MPI_IN_PLACE ((void *)1)
#define MPI_STATUS_IGNORE ((MPI_Status *)0)

#define __KP_MPI(name) int MPI_##name(...);
__KP_MAP(__KP_MPI, Init, Finalize, Abort, Comm_rank, Comm_size, Error_string, Barrier, Bcast, Send,
         Recv, Sendrecv, Gather, Scatter, Allgather, Reduce, Allreduce)
