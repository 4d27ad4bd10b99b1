/* The commonest part of NCCL, so that host code that uses it parses. */
#pragma once

typedef struct __kp_communicator *ncclComm_t;
struct ncclUniqueId { char internal[128]; };
enum ncclResult_t { ncclSuccess, ncclUnhandledCudaError };
enum ncclDataType_t { ncclChar, ncclInt, ncclHalf, ncclBfloat16, ncclFloat, ncclDouble };
enum ncclRedOp_t { ncclSum, ncclProd, ncclMax, ncclMin, ncclAvg };

#define __KP_NCCL(name) ncclResult_t nccl##name(...);
__KP_MAP(__KP_NCCL, GetUniqueId, CommInitRank, CommInitAll, CommDestroy, GroupStart, GroupEnd, Send,
         Recv, Broadcast, Reduce, AllReduce, AllGather, ReduceScatter)
const char *ncclGetErrorString(ncclResult_t);
