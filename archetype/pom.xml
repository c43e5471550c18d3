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

  <artifactId>davit-archetype</artifactId>
  <name>Davit archetype</name>
  <description>Makes a project for a plugin or an agent, with a test, an image build and a chart.</description>

  <properties>
    <maven.javadoc.skip>true</maven.javadoc.skip>
  </properties>

  <build>
    <resources>
      <resource>
        <directory>src/main/resources</directory>
        <excludes>
          <exclude>archetype-resources/pom.xml</exclude>
        </excludes>
      </resource>
      <resource>
        <directory>src/main/resources</directory>
        <filtering>true</filtering>
        <includes>
          <include>archetype-resources/pom.xml</include>
        </includes>
      </resource>
      <!-- A new project gets its own copy of what ships the examples. -->
      <resource>
        <directory>../deploy</directory>
        <targetPath>archetype-resources/deploy</targetPath>
        <includes>
          <include>build-runtime</include>
          <include>class-cache</include>
          <include>chart/**</include>
        </includes>
      </resource>
      <resource>
        <directory>../examples</directory>
        <targetPath>archetype-resources/deploy</targetPath>
        <includes>
          <include>jvm.options</include>
        </includes>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <configuration>
          <!-- ${...} is left for the archetype plugin. -->
          <useDefaultDelimiters>false</useDefaultDelimiters>
          <delimiters>
            <delimiter>@</delimiter>
          </delimiters>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
