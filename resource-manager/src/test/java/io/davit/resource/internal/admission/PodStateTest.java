package io.davit.resource.internal.admission;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.io.Resources;
import io.davit.core.CheckpointStore;
import io.davit.proto.qrm.ResourceAllocation;
import io.davit.resource.Node;
import io.davit.resource.internal.admission.PodState.Grant;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PodStateTest {
  private static final String FIXTURE =
      "davit-resource-manager_a-06caa5d37c1d2748b53c2c0302fde7c1.ckpt";

  @Test
  void opensTheCheckpointThatTheFirstReleaseWrote(@TempDir Path dir) throws IOException {
    var cpus = ResourceAllocation.newBuilder().putResourceAllocation("cpu", Node.info("2-3"));
    PodState expected =
        PodState.EMPTY
            .withHolders(Set.of("cpu", "memory"))
            .withGrants(grants -> grants.put("main", "cpu", new Grant(2, cpus.build())));
    Files.write(
        dir.resolve(FIXTURE), Resources.toByteArray(Resources.getResource(getClass(), FIXTURE)));

    var saved = CheckpointStore.open(dir).read("resource-manager/a", PodState.VERSION);

    assertThat(PodState.decode(saved.orElseThrow().payload())).isEqualTo(expected);
  }
}
