package io.davit.deviceplugin.internal;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;

/**
 * Notices when the kubelet forgets a resource. If another program registers our resource after us
 * and then leaves, a kubelet before 1.37 gives the resource up but keeps our stream open. If that
 * program's socket was in another directory, or stays, the only sign comes five minutes later, when
 * the resource leaves the kubelet's checkpoint.
 *
 * <p>The file is private to the kubelet, so only the loss of an entry that we have seen counts. A
 * file that is missing or in another format changes nothing. Confined to the loop.
 */
public final class KubeletCheckpoint {
  public static final String FILE = "kubelet_internal_checkpoint";
  public static final Duration INTERVAL = Duration.ofSeconds(15);

  private boolean listed;

  private KubeletCheckpoint() {}

  static Cancellable watch(EventLoop loop, Path dir, String resourceName, Runnable onForgotten) {
    KubeletCheckpoint last = new KubeletCheckpoint();
    // The name is a key in RegisteredDevices, and elsewhere only a value.
    String key = '"' + resourceName + "\":";
    return loop.every(
        INTERVAL,
        () ->
            loop.then(
                loop.blocking(() -> Files.readString(dir.resolve(FILE), ISO_8859_1).contains(key)),
                (listed, error) -> {
                  if (error == null) {
                    if (last.listed && !listed) {
                      onForgotten.run();
                    }
                    last.listed = listed;
                  }
                }));
  }
}
