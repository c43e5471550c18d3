package io.davit.kube;

import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.io.TempDir;

/** A kubeconfig in a temporary directory. System properties stand in for the environment. */
abstract class KubeconfigRig {
  private final Properties properties = (Properties) System.getProperties().clone();
  @TempDir Path dir;

  @AfterEach
  void restoreProperties() {
    System.setProperties(properties);
  }

  /** The cluster's further settings and the user's are in YAML's flow style, without braces. */
  Path kubeconfig(String server, String cluster, String user) throws IOException {
    Path file =
        Files.writeString(
            dir.resolve("kubeconfig"),
            """
            current-context: here
            contexts: [{name: here, context: {cluster: c, user: u}}]
            clusters: [{name: c, cluster: {server: "%s", %s}}]
            users: [{name: u, user: {%s}}]
            """
                .formatted(server, cluster, user));
    System.setProperty(Config.KUBERNETES_KUBECONFIG_FILE, file.toString());
    return file;
  }

  /** The status code and body of one request, which is not repeated. */
  static String ask(KubernetesClient client) throws Exception {
    client.getConfiguration().setRequestRetryBackoffLimit(0);
    var http = client.getHttpClient();
    URI uri = URI.create(client.getMasterUrl() + "api/v1/nodes");
    var answer =
        http.sendAsync(http.newHttpRequestBuilder().uri(uri.toString()).build(), String.class)
            .get(1, TimeUnit.MINUTES);
    return answer.code() + " " + answer.body();
  }
}
