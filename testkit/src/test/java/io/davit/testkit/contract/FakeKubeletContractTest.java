package io.davit.testkit.contract;

import io.davit.proto.dra.Claim;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.DeviceResource;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.KubeletException;
import io.davit.testkit.KubeletVersion;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class FakeKubeletContractTest extends KubeletContract {
  private FakeKubelet kubelet;

  @BeforeEach
  void use(FakeKubelet fake) {
    kubelet = fake.behaveAs(version());
  }

  @Override
  protected KubeletVersion version() {
    return KubeletVersion.V1_37;
  }

  @Override
  protected Path root() {
    return kubelet.rootDir();
  }

  @Override
  protected void restartKubelet() {
    kubelet.restart();
  }

  @Override
  protected Counts counts(String name) {
    DeviceResource resource = kubelet.resource(name);
    return new Counts(resource.capacity(), resource.allocatable());
  }

  @Override
  protected String runPod(String pod, String resource, int initCount, int count) {
    try {
      if (initCount > 0) {
        kubelet.admitInitContainer(pod, resource, initCount);
      }
      kubelet.admit(pod, resource, count);
      kubelet.startContainer(pod);
      return "";
    } catch (KubeletException e) {
      return e.getMessage();
    }
  }

  @Override
  protected String runPodWithClaim(String pod, String driver) {
    try {
      kubelet.prepare(
          pod, driver, Claim.newBuilder().setNamespace("default").setName(pod).setUid(pod).build());
      return "";
    } catch (KubeletException e) {
      return e.getMessage();
    }
  }

  @Override
  protected void deletePod(String pod) {
    kubelet.deletePod(pod);
  }
}
