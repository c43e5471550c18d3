package io.davit.e2e;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/**
 * Does what {@code deploy/Containerfile} says, without a container engine. The base is this
 * machine's C libraries, and the JDK is the test's own or {@code -Ddavit.image.jdk}.
 */
final class ExampleImage {
  private static final String BUILD =
      """
      set -eu
      work=$1 && mkdir -p "$work"/root/{opt,tmp} && cd "$work"
      # Built elsewhere than it runs, as the cache must allow.
      JAVA_HOME=$2 "$3/build-runtime" built "$3/../examples/target/davit-examples.jar" $4
      ldd built/bin/java built/lib/*.so built/lib/server/*.so | grep -o '[[:space:]]/[^ ]*' |
        grep -v "$work" | sort -u | xargs cp --parents -L -t root
      mv built "root$5"
      tar -C root -cf layer.tar .
      echo "$6" | sed "s/DIGEST/$(sha256sum <layer.tar | cut -d' ' -f1)/; s/ARCH/$(dpkg --print-architecture)/" >config.json
      echo '[{"Config":"config.json","RepoTags":["localhost/davit-examples:0.2.0"],"Layers":["layer.tar"]}]' >manifest.json
      tar -cf image.tar manifest.json config.json layer.tar
      ctr -n k8s.io images import --snapshotter native image.tar
      """;

  private ExampleImage() {}

  static void importInto(RealNode node) throws IOException {
    List<String> lines = Files.readAllLines(DeployedPod.DEPLOY.resolve("Containerfile"));
    Path work = node.dir().resolve("davit-image");
    ObjectNode image = JsonMapper.shared().createObjectNode();
    image.put("architecture", "ARCH").put("os", "linux");
    image.withObject("/rootfs").put("type", "layers").putArray("diff_ids").add("sha256:DIGEST");
    ObjectNode config = image.withObject("/config").put("WorkingDir", after("WORKDIR ", lines));
    config.set("Entrypoint", JsonMapper.shared().readTree(after("ENTRYPOINT ", lines)));
    config.putArray("Env").add(after("ENV ", lines));
    node.run(
        "bash",
        "-c",
        BUILD,
        "build",
        work.toString(),
        System.getProperty("davit.image.jdk", System.getProperty("java.home")),
        DeployedPod.DEPLOY.toString(),
        after("ARG TRAINING=", lines).replace("\"", "").replace("/tmp", work.toString()),
        after("WORKDIR ", lines),
        image.toString());
  }

  private static String after(String start, List<String> lines) {
    return lines.stream()
        .filter(line -> line.startsWith(start))
        .findFirst()
        .orElseThrow()
        .substring(start.length());
  }
}
