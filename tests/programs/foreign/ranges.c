/* Marked with NVTX alone. */
#include <nvtx3/nvToolsExt.h>

int main(void) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("lib");
  nvtxEventAttributes_t registered = {.version = NVTX_VERSION,
                                      .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                      .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
  registered.message.registered = nvtxDomainRegisterStringA(domain, "solve");
  for (int step = 0; step < 3; ++step) {
    nvtxRangePushA("step");
    const nvtxRangeId_t transfer = nvtxRangeStartA("transfer");
    nvtxRangePushW(L"Δt € \U0001F600");
    nvtxRangePop();
    nvtxDomainRangePushEx(domain, &registered);
    nvtxDomainRangePop(domain);
    nvtxRangePop();
    nvtxRangeEnd(transfer);
  }
  nvtxRangePop();
  return 0;
}
