package io.davit.kube;

import io.davit.kube.internal.client.FoundConfig;
import io.davit.kube.internal.client.HttpClients;
import io.davit.kube.internal.client.Libraries;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;

/**
 * Makes fabric8 clients whose HTTP threads are bounded, for a component's {@code client} setting.
 * The caller closes them; a component never closes a client it was given.
 */
public final class KubeClients {
  private KubeClients() {}

  /**
   * Returns a client for the API server that {@code kubectl} or a pod would find.
   *
   * @throws IllegalStateException if there is no kubeconfig and this is not a pod
   */
  public static KubernetesClient create() {
    return create(FoundConfig.find().orElseThrow(FoundConfig::notConfigured));
  }

  /** Returns a client with the given settings. */
  public static KubernetesClient create(Config config) {
    Libraries.check();
    return new KubernetesClientBuilder()
        .withConfig(config)
        .withHttpClientFactory(new HttpClients(config))
        .build();
  }

  /** Returns a client without credentials, as for {@code kubectl proxy} or a fake API server. */
  public static KubernetesClient forUrl(String url) {
    Config config = Config.empty();
    config.setMasterUrl(url.strip());
    return create(config);
  }
}
