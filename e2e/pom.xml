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

  <artifactId>davit-e2e</artifactId>
  <name>Davit e2e</name>
  <description>Real-node tests, Go peers and benchmarks.</description>

  <properties>
    <maven.install.skip>true</maven.install.skip>
    <maven.deploy.skip>true</maven.deploy.skip>
    <maven.javadoc.skip>true</maven.javadoc.skip>
    <maven.source.skip>true</maven.source.skip>
    <!-- Katalyst's own CRDs. Where this directory is absent, the tests install minimal ones. -->
    <davit.crds>${project.basedir}/../../shared/crds</davit.crds>
    <!-- How many nodes run at once. -->
    <davit.nodes>2</davit.nodes>
    <davit.vm.skip>false</davit.vm.skip>
    <davit.vm.test>.*</davit.vm.test>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.davit</groupId>
      <artifactId>davit-examples</artifactId>
    </dependency>
    <dependency>
      <groupId>io.davit</groupId>
      <artifactId>davit-testkit</artifactId>
      <version>${project.version}</version>
      <type>test-jar</type>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.junit.platform</groupId>
      <artifactId>junit-platform-launcher</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>exec-maven-plugin</artifactId>
        <version>3.8.1</version>
        <executions>
          <execution>
            <id>build-go</id>
            <phase>pre-integration-test</phase>
            <goals>
              <goal>exec</goal>
            </goals>
            <configuration>
              <executable>${project.basedir}/build-go</executable>
            </configuration>
          </execution>
          <execution>
            <id>install-node</id>
            <phase>pre-integration-test</phase>
            <goals>
              <goal>exec</goal>
            </goals>
            <configuration>
              <executable>${project.basedir}/node/install</executable>
              <commandlineArgs>1.37 tools</commandlineArgs>
            </configuration>
          </execution>
          <execution>
            <id>emulated-machine</id>
            <phase>post-integration-test</phase>
            <goals>
              <goal>exec</goal>
            </goals>
            <configuration>
              <skip>${davit.vm.skip}</skip>
              <executable>${project.basedir}/run-in-vm</executable>
              <classpathScope>test</classpathScope>
              <environmentVariables>
                <JAVA_HOME>${java.home}</JAVA_HOME>
              </environmentVariables>
              <arguments>
                <classpath/>
                <argument>${settings.localRepository}:${davit.crds}</argument>
                <argument>-Ddavit.crds=${davit.crds}</argument>
                <argument>-Ddavit.vm.test=${davit.vm.test}</argument>
              </arguments>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-failsafe-plugin</artifactId>
        <configuration>
          <!-- One JVM for each class, and one node for each JVM. -->
          <jvm>${project.basedir}/node/bin/java</jvm>
          <reuseForks>false</reuseForks>
          <forkCount>${davit.nodes}</forkCount>
          <excludes>
            <exclude>**/*VmIT.java</exclude>
            <exclude>**/*$*</exclude>
          </excludes>
          <forkedProcessExitTimeoutInSeconds>120</forkedProcessExitTimeoutInSeconds>
          <redirectTestOutputToFile>true</redirectTestOutputToFile>
          <environmentVariables>
            <JAVA_HOME>${java.home}</JAVA_HOME>
          </environmentVariables>
          <systemPropertyVariables>
            <davit.crds>${davit.crds}</davit.crds>
          </systemPropertyVariables>
          <properties>
            <configurationParameters>
              junit.jupiter.execution.timeout.default = 10m
              jqwik.database =
            </configurationParameters>
          </properties>
        </configuration>
        <executions>
          <execution>
            <id>kubernetes-1.37</id>
            <goals>
              <goal>integration-test</goal>
              <goal>verify</goal>
            </goals>
            <configuration>
              <excludedGroups>only-1.34</excludedGroups>
              <environmentVariables>
                <K8S>1.37</K8S>
              </environmentVariables>
            </configuration>
          </execution>
          <execution>
            <id>kubernetes-1.34</id>
            <goals>
              <goal>integration-test</goal>
              <goal>verify</goal>
            </goals>
            <configuration>
              <groups>also-1.34 | only-1.34</groups>
              <failIfNoSpecifiedTests>false</failIfNoSpecifiedTests>
              <environmentVariables>
                <K8S>1.34</K8S>
              </environmentVariables>
              <reportsDirectory>${project.build.directory}/failsafe-reports-1.34</reportsDirectory>
              <summaryFile>${project.build.directory}/failsafe-reports-1.34/failsafe-summary.xml</summaryFile>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
