package io.davit.e2e;

import java.nio.file.Path;

/** The image that {@code deploy/Containerfile} makes of the examples. */
final class ExampleImage {
  static final String NAME = "localhost/davit-examples:0.2.0";

  private ExampleImage() {}

  static void importInto(RealNode node) {
    if (!RealNode.isEmulated()) { // the machine is given an image that was built outside it
      node.run(Path.of("build-image").toAbsolutePath().toString());
    }
    if (!node.run("ctr", "-n", "k8s.io", "images", "list", "-q").contains(NAME)) {
      node.run("ctr", "-n", "k8s.io", "images", "import", "target/image.tar");
    }
  }
}
