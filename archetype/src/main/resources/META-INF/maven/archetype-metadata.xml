<?xml version="1.0" encoding="UTF-8"?>
<archetype-descriptor xmlns="https://maven.apache.org/plugins/maven-archetype-plugin/archetype-descriptor/1.1.0" name="davit">
  <requiredProperties>
    <requiredProperty key="kind">
      <validationRegex>device|dra|nri|reporter|eviction|qrm|agent</validationRegex>
    </requiredProperty>
    <requiredProperty key="version">
      <defaultValue>1.0</defaultValue>
    </requiredProperty>
  </requiredProperties>
  <fileSets>
    <fileSet filtered="true" packaged="true" encoding="UTF-8">
      <directory>src/main/java</directory>
    </fileSet>
    <fileSet filtered="true" packaged="true" encoding="UTF-8">
      <directory>src/test/java</directory>
    </fileSet>
    <fileSet filtered="true" encoding="UTF-8">
      <directory/>
      <includes>
        <include>README.md</include>
        <include>values.yaml</include>
      </includes>
    </fileSet>
    <fileSet>
      <directory/>
      <includes>
        <include>Containerfile</include>
        <include>deploy/**</include>
      </includes>
    </fileSet>
  </fileSets>
</archetype-descriptor>
