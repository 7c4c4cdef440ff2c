/* libnats, opened on first use: it starts threads, which an engine without a network should not pay for. */
#ifndef HIPPO_NATS_LIBRARY_H
#define HIPPO_NATS_LIBRARY_H

#include "net/dynamic.h"

#ifdef HIPPO_NATS_SONAME
#include <nats/nats.h>

/* clang-format off */
#define HIPPO_NATS_FUNCTIONS(X) \
    X(nats_Open) X(nats_GetLastError) X(natsStatus_GetText) \
    X(natsOptions_Create) X(natsOptions_Destroy) X(natsOptions_SetServers) X(natsOptions_SetName) \
    X(natsOptions_SetTimeout) X(natsOptions_SetWriteDeadline) X(natsOptions_SetPingInterval) \
    X(natsOptions_SetMaxPingsOut) X(natsOptions_SetAllowReconnect) X(natsOptions_SetSendAsap) \
    X(natsOptions_UseGlobalMessageDelivery) X(natsOptions_SetClosedCB) X(natsOptions_SetErrorHandler) \
    X(natsOptions_SetSecure) X(natsOptions_LoadCATrustedCertificates) X(natsOptions_LoadCertificatesChain) \
    X(natsOptions_SetUserCredentialsFromFiles) \
    X(natsConnection_Connect) X(natsConnection_Destroy) X(natsConnection_GetMaxPayload) \
    X(natsConnection_GetLastError) X(natsConnection_FlushTimeout) X(natsConnection_PublishMsg) \
    X(natsConnection_Subscribe) X(natsConnection_QueueSubscribe) \
    X(natsSubscription_SetOnCompleteCB) X(natsSubscription_Destroy) X(natsSubscription_Drain) \
    X(natsMsg_Create) X(natsMsg_Destroy) X(natsMsg_GetSubject) X(natsMsg_GetReply) X(natsMsg_GetData) \
    X(natsMsg_GetDataLength) X(natsMsgHeader_Set) X(natsMsgHeader_Get)
/* clang-format on */

typedef struct {
    HIPPO_NATS_FUNCTIONS(HIPPO_DYNAMIC_MEMBER)
} hippo_nats_library;

/* The library's functions, or NULL. It stays open for good. Call it on a thread that blocks all signals, which the
 * library's own threads inherit. */
const hippo_nats_library *hippo_nats_library_open(hippo_error *error);
#endif

#endif
