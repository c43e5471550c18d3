package io.davit.examples;

import static com.google.common.base.Preconditions.checkArgument;

import io.davit.deviceplugin.DevicePluginManager;
import io.davit.deviceplugin.EniPlugin;
import java.util.concurrent.Callable;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(description = "Offer Cello's network interface resources. Give at least one count.")
final class EniCommand implements Callable<Integer> {
  /** About as many of these IDs as fit in one message to the kubelet. */
  private static final int MAX_COUNT = 80_000;

  @Mixin private CommonOptions common = new CommonOptions();

  @Option(names = "--exclusive", paramLabel = "N", description = "Of vke.volcengine.com/eni.")
  private @Nullable Integer exclusive;

  @Option(names = "--shared", paramLabel = "N", description = "Of vke.volcengine.com/eni-ip.")
  private @Nullable Integer shared;

  @Option(names = "--branch", paramLabel = "N", description = "Of vke.volcengine.com/branch-eni.")
  private @Nullable Integer branch;

  @Override
  public Integer call() throws InterruptedException {
    manager().runUntilShutdown();
    return 0;
  }

  DevicePluginManager manager() {
    checkArgument(
        exclusive != null || shared != null || branch != null,
        "give at least one of --exclusive, --shared and --branch");
    DevicePluginManager.Builder builder = common.applyTo(DevicePluginManager.builder());
    if (exclusive != null) {
      builder.add(EniPlugin.exclusive(fixed("--exclusive", exclusive)));
    }
    if (shared != null) {
      builder.add(EniPlugin.shared(fixed("--shared", shared)));
    }
    if (branch != null) {
      builder.add(EniPlugin.branch(fixed("--branch", branch)));
    }
    return builder.build();
  }

  private static IntSupplier fixed(String option, int count) {
    checkArgument(
        count >= 0 && count <= MAX_COUNT, "%s %s must be from 0 to %s", option, count, MAX_COUNT);
    return () -> count;
  }
}
