<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.davit</groupId>
    <artifactId>davit-parent</artifactId>
    <version>0.2.0</version>
  </parent>

  <artifactId>davit-examples</artifactId>
  <name>Davit examples</name>
  <description>Runnable plugins and an agent.</description>

  <properties>
    <maven.source.skip>true</maven.source.skip>
    <maven.javadoc.skip>true</maven.javadoc.skip>
    <maven.install.skip>true</maven.install.skip>
    <maven.deploy.skip>true</maven.deploy.skip>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.davit</groupId>
      <artifactId>davit-deviceplugin</artifactId>
    </dependency>
    <dependency>
      <groupId>io.davit</groupId>
      <artifactId>davit-nri</artifactId>
    </dependency>
    <dependency>
      <groupId>io.davit</groupId>
      <artifactId>davit-node</artifactId>
    </dependency>
    <dependency>
      <groupId>io.davit</groupId>
      <artifactId>davit-dra</artifactId>
    </dependency>
    <dependency>
      <groupId>io.davit</groupId>
      <artifactId>davit-reporter-fetcher</artifactId>
    </dependency>
    <dependency>
      <groupId>io.davit</groupId>
      <artifactId>davit-spd-fetcher</artifactId>
    </dependency>
    <dependency>
      <groupId>io.davit</groupId>
      <artifactId>davit-eviction-manager</artifactId>
    </dependency>
    <dependency>
      <groupId>io.davit</groupId>
      <artifactId>davit-resource-manager</artifactId>
    </dependency>
    <dependency>
      <groupId>io.davit</groupId>
      <artifactId>davit-testkit</artifactId>
    </dependency>
    <dependency>
      <groupId>org.snakeyaml</groupId>
      <artifactId>snakeyaml-engine</artifactId>
      <version>3.2</version>
    </dependency>
    <dependency>
      <groupId>info.picocli</groupId>
      <artifactId>picocli</artifactId>
    </dependency>
    <dependency>
      <groupId>ch.qos.logback</groupId>
      <artifactId>logback-classic</artifactId>
      <scope>compile</scope>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>jul-to-slf4j</artifactId>
    </dependency>
    <dependency>
      <groupId>com.github.siom79.japicmp</groupId>
      <artifactId>japicmp</artifactId>
      <version>0.27.0</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.tngtech.archunit</groupId>
      <artifactId>archunit</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-shade-plugin</artifactId>
        <executions>
          <execution>
            <goals>
              <goal>shade</goal>
            </goals>
            <configuration>
              <outputFile>${project.build.directory}/davit-examples.jar</outputFile>
              <createDependencyReducedPom>false</createDependencyReducedPom>
              <!-- Each entry of the jar costs every command memory, loaded or not. -->
              <artifactSet>
                <excludes>
                  <exclude>io.fabric8:kubernetes-model-gatewayapi</exclude>
                  <exclude>io.prometheus:prometheus-metrics-exposition-formats</exclude>
                </excludes>
              </artifactSet>
              <filters>
                <filter>
                  <artifact>*:*</artifact>
                  <excludes>
                    <exclude>**/module-info.class</exclude>
                    <exclude>META-INF/MANIFEST.MF</exclude>
                    <exclude>META-INF/INDEX.LIST</exclude>
                    <exclude>META-INF/jandex.idx</exclude>
                    <exclude>META-INF/maven/**</exclude>
                    <!-- With this list, reading a kubeconfig loads 600 classes of the model. -->
                    <exclude>META-INF/services/io.fabric8.kubernetes.api.model.KubernetesResource</exclude>
                    <!-- Plaintext sockets never load Netty's TLS libraries. -->
                    <exclude>META-INF/native/*tcnative*</exclude>
                  </excludes>
                </filter>
              </filters>
              <transformers>
                <transformer implementation="org.apache.maven.plugins.shade.resource.ServicesResourceTransformer"/>
                <transformer implementation="org.apache.maven.plugins.shade.resource.AppendingTransformer">
                  <resource>META-INF/LICENSE</resource>
                </transformer>
                <transformer implementation="org.apache.maven.plugins.shade.resource.AppendingTransformer">
                  <resource>META-INF/LICENSE.txt</resource>
                </transformer>
                <transformer implementation="org.apache.maven.plugins.shade.resource.AppendingTransformer">
                  <resource>META-INF/NOTICE</resource>
                </transformer>
                <transformer implementation="org.apache.maven.plugins.shade.resource.ManifestResourceTransformer">
                  <mainClass>io.davit.examples.Main</mainClass>
                  <manifestEntries>
                    <Enable-Native-Access>ALL-UNNAMED</Enable-Native-Access>
                  </manifestEntries>
                </transformer>
              </transformers>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
