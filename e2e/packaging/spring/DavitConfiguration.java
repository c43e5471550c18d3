package example;

import io.davit.core.ComponentHealth;
import io.davit.deviceplugin.DevicePlugin;
import io.davit.deviceplugin.DevicePluginManager;
import io.micrometer.core.instrument.MeterRegistry;
import java.nio.file.Path;
import java.util.List;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

@Configuration
class DavitConfiguration {
  @Bean(initMethod = "start")
  DevicePluginManager devicePlugins(
      List<DevicePlugin> plugins,
      MeterRegistry registry,
      @Value("${plugin-dir:/var/lib/kubelet/device-plugins}") Path dir) {
    var builder = DevicePluginManager.builder().meterRegistry(registry).pluginDir(dir);
    plugins.forEach(builder::add);
    return builder.build();
  }

  @Bean
  HealthIndicator davit(DevicePluginManager manager) {
    return () -> {
      ComponentHealth health = manager.health();
      Health.Builder status = health.ready() ? Health.up() : Health.down();
      return status.withDetail("problems", health.problems()).build();
    };
  }
}
