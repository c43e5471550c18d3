package io.davit.eviction.internal;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.files.InstanceLock;
import io.davit.core.internal.text.Errors;
import java.io.IOException;
import java.nio.file.Path;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Lets one of the managers that share a state directory act, so that no burst is spent twice. */
public final class Takeover implements AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(Takeover.class);

  private final EventLoop loop;
  private final Path stateDir;
  private final InstanceLock lock;
  private volatile ComponentHealth health = ComponentHealth.OK;

  public Takeover(EventLoop loop, Path stateDir) {
    this.loop = loop;
    this.stateDir = stateDir;
    lock = InstanceLock.first(stateDir.resolve("eviction-manager.lock"));
  }

  /** Runs {@code act} on the loop, now or when the other manager stops. Blocks on the disk. */
  public void whenAlone(Runnable act) {
    try {
      if (!lock.tryAcquire()) {
        // Ready all the same, or a rolling update would never stop the older manager.
        warn("standing by, behind another eviction manager in " + stateDir);
        lock.standBy(
            loop,
            (acts, error) -> {
              if (acts) {
                log.info("taking over, since the other eviction manager has stopped");
                health = ComponentHealth.OK;
                act.run();
              }
            });
        return;
      }
    } catch (IOException e) {
      // A full or broken disk may be the very pressure that has to be relieved.
      warn(
          "cannot lock "
              + stateDir
              + ", so a second eviction manager would act too: "
              + Errors.describe(e));
    }
    loop.run(act);
  }

  private void warn(String problem) {
    log.warn(problem);
    health = ComponentHealth.degraded(problem);
  }

  public ComponentHealth health() {
    return health;
  }

  @Override
  public void close() {
    lock.close();
  }
}
