package io.davit.e2e.bench;

import static com.google.common.base.Preconditions.checkState;
import static io.davit.e2e.bench.Unit.MILLISECOND;
import static io.davit.e2e.bench.Unit.NANOSECONDS;

import io.davit.e2e.bench.subject.Lines;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Times {@code host-device} from a device's appearance to the list that has it. */
final class HotPlugRows {
  private HotPlugRows() {}

  /** The device is a link to a node, as udev makes, since a new node would need root. */
  static void hotPlug(Session session) throws IOException, InterruptedException {
    Figure figure = session.figure("New device node to the kubelet's list", "", NANOSECONDS);
    figure.atMost(100 * MILLISECOND);
    session.javaOnly((_, stage) -> {
      Path links = Files.createDirectory(stage.dir().resolveSibling("by-id"));
      Peer host = stage.goHost("register");
      stage.start(
          session
              .programs()
              .example(
                  "host-device",
                  "--resource=example.com/stick",
                  "--path=" + links + "/*",
                  "--plugin-dir=" + stage.dir()));
      host.await("list");
      Session.Sample plugIn =
          () -> {
            Thread.sleep(50);
            long start = Lines.now();
            Path link = Files.createSymbolicLink(links.resolve("stick"), Path.of("/dev/null"));
            Peer.Event list = host.await("list");
            checkState(list.number(2) == 1, "wrong %s", list);
            Files.delete(link);
            host.await("list");
            return (double) (list.number(1) - start);
          };
      figure.add(Side.JAVA, session.repeat(1500, plugIn));
    });
  }
}
