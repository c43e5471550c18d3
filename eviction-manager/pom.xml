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

  <artifactId>davit-eviction-manager</artifactId>
  <name>Davit eviction-manager</name>
  <description>Hosts eviction plugins.</description>

  <dependencies>
    <dependency>
      <groupId>io.davit</groupId>
      <artifactId>davit-plugin-skeleton</artifactId>
    </dependency>
    <dependency>
      <groupId>io.davit</groupId>
      <artifactId>davit-agent-kube</artifactId>
    </dependency>
    <dependency>
      <groupId>io.davit</groupId>
      <artifactId>davit-testkit</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
