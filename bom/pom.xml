<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <!-- No parent: it would bring the versions of Davit's own dependencies into users' builds. -->
  <groupId>io.davit</groupId>
  <artifactId>davit-bom</artifactId>
  <version>0.2.0</version>
  <packaging>pom</packaging>

  <name>Davit BOM</name>
  <description>One version for all of Davit's artifacts.</description>
  <licenses>
    <license>
      <name>Apache-2.0</name>
      <url>https://www.apache.org/licenses/LICENSE-2.0</url>
    </license>
  </licenses>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>io.davit</groupId>
        <artifactId>davit-proto</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.davit</groupId>
        <artifactId>davit-agent-core</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.davit</groupId>
        <artifactId>davit-testkit</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.davit</groupId>
        <artifactId>davit-plugin-skeleton</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.davit</groupId>
        <artifactId>davit-deviceplugin</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.davit</groupId>
        <artifactId>davit-nri</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.davit</groupId>
        <artifactId>davit-node</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.davit</groupId>
        <artifactId>davit-agent-kube</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.davit</groupId>
        <artifactId>davit-dra</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.davit</groupId>
        <artifactId>davit-reporter-fetcher</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.davit</groupId>
        <artifactId>davit-spd-fetcher</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.davit</groupId>
        <artifactId>davit-eviction-manager</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.davit</groupId>
        <artifactId>davit-resource-manager</artifactId>
        <version>${project.version}</version>
      </dependency>
    </dependencies>
  </dependencyManagement>
</project>
