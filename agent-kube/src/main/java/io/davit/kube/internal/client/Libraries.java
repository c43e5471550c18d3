package io.davit.kube.internal.client;

import static com.google.common.base.Preconditions.checkState;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.davit.core.internal.Dependencies;
import io.davit.core.internal.Dependencies.Artifact;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import tools.jackson.core.Version;
import tools.jackson.databind.cfg.PackageVersion;

/** Refuses the versions of fabric8 and Jackson that would fail later, or in silence. */
public final class Libraries {
  private static final String FABRIC8 = "io.fabric8.kubernetes.";

  /** Each with a class that names the Jackson which it was built for. */
  private static final List<Artifact> CLIENT =
      List.of(
          new Artifact(
              "io.fabric8:kubernetes-client-api", FABRIC8 + "client.utils.KubernetesSerialization"),
          new Artifact(
              "io.fabric8:kubernetes-model-core", FABRIC8 + "api.model.KubernetesResource"),
          new Artifact(
              "io.fabric8:kubernetes-model-resource",
              FABRIC8 + "api.model.resource.v1.ResourceClaim"));

  private Libraries() {}

  /** Throws an {@link IllegalStateException} that names the artifacts and their versions. */
  public static void check() {
    check(Libraries.class.getClassLoader());
  }

  static void check(ClassLoader loader) {
    Dependencies.require(
        "3.1 or later, with a core no older than databind; import tools.jackson:jackson-bom",
        () -> {
          int databind = release(PackageVersion.VERSION);
          checkState(
              databind >= 3_001
                  && release(tools.jackson.core.json.PackageVersion.VERSION) >= databind);
          return true;
        },
        List.of(
            new Artifact("tools.jackson.core:jackson-core", "tools.jackson.core.JsonToken"),
            new Artifact(
                "tools.jackson.core:jackson-databind", "tools.jackson.databind.JsonNode")));
    for (Artifact artifact : CLIENT) {
      Dependencies.require(
          "8.0 or later; import io.fabric8:kubernetes-client-bom",
          () -> {
            checkState(usesOurJackson(loader, artifact.className()), "it is built on Jackson 2");
            return true;
          },
          List.of(artifact));
    }
  }

  private static int release(Version version) {
    return version.getMajorVersion() * 1_000 + version.getMinorVersion();
  }

  /** Reads the class's file, since loading it would bring in much that an agent never uses. */
  private static boolean usesOurJackson(ClassLoader loader, String className) throws IOException {
    String databind = PackageVersion.class.getPackageName().replace(".cfg", "").replace('.', '/');
    try (InputStream file = loader.getResourceAsStream(className.replace('.', '/') + ".class")) {
      return file == null || new String(file.readAllBytes(), ISO_8859_1).contains(databind);
    }
  }
}
