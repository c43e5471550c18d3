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

  <artifactId>davit-agent-kube</artifactId>
  <name>Davit agent-kube</name>
  <description>The API-server client, watches that heal, and the pods of this node.</description>

  <properties>
    <!-- So that the tests notice a pool that grows with the machine. -->
    <argLine>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx512m -XX:MaxDirectMemorySize=128m -XX:CICompilerCount=2 -XX:ActiveProcessorCount=192</argLine>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.davit</groupId>
      <artifactId>davit-agent-core</artifactId>
    </dependency>
    <dependency>
      <groupId>io.fabric8</groupId>
      <artifactId>kubernetes-client</artifactId>
      <exclusions>
        <exclusion>
          <groupId>io.fabric8</groupId>
          <artifactId>kubernetes-httpclient-vertx</artifactId>
        </exclusion>
        <exclusion>
          <groupId>io.fabric8</groupId>
          <artifactId>kubernetes-httpclient-vertx-5</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>io.fabric8</groupId>
      <artifactId>kubernetes-httpclient-jdk</artifactId>
    </dependency>
    <dependency>
      <groupId>io.davit</groupId>
      <artifactId>davit-testkit</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
