package io.davit.testkit.contract;

import io.davit.testkit.KubeletVersion;

class OlderFakeKubeletContractTest extends FakeKubeletContractTest {
  @Override
  protected KubeletVersion version() {
    return KubeletVersion.V1_34;
  }
}
