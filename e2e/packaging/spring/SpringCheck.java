package example;

import io.davit.deviceplugin.Device;
import io.davit.deviceplugin.DevicePlugin;
import io.davit.deviceplugin.DevicePluginManager;
import io.davit.testkit.Sandbox;
import io.micrometer.core.instrument.MeterRegistry;
import java.time.Duration;
import java.util.List;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.boot.health.contributor.Status;

/** Runs the manual's configuration, with this application itself as the plugin. */
@SpringBootApplication
public class SpringCheck implements DevicePlugin {
  @Override
  public String resourceName() {
    return "example.com/bean";
  }

  @Override
  public List<Device> devices() {
    return List.of(Device.of("one"));
  }

  public static void main(String[] args) throws Exception {
    try (Sandbox sandbox = new Sandbox();
        var spring =
            SpringApplication.run(
                SpringCheck.class,
                "--plugin-dir=" + sandbox.kubelet().devicePluginDir(),
                "--spring.main.banner-mode=off",
                "--logging.level.root=warn")) {
      spring.getBean(DevicePluginManager.class).awaitReady(Duration.ofMinutes(1));
      sandbox.kubelet().awaitAllocatable("example.com/bean", 1);
      sandbox.kubelet().admit("pod-1", "example.com/bean", 1);
      if (!spring.getBean("davit", HealthIndicator.class).health().getStatus().equals(Status.UP)) {
        throw new AssertionError("the application's health is not UP");
      }
      if (spring.getBean(MeterRegistry.class).getMeters().stream()
          .noneMatch(meter -> "example.com/bean".equals(meter.getId().getTag("resource")))) {
        throw new AssertionError("the application's registry has none of Davit's meters");
      }
    }
  }
}
