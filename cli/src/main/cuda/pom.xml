<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <!-- It has no parent and is no module: the archive and the CUDA image use it, and the build must not download it. -->
  <groupId>dev.freshet</groupId>
  <artifactId>freshet-cuda</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <description>Unpacks libtorch for CUDA, and the libraries that it links, into the directory cuda.directory</description>

  <properties>
    <!-- The PyTorch version must be that of DJL's JNI library, which is pytorch.version in the root POM. -->
    <libtorch.version>2.7.1-1.5.12</libtorch.version>
    <!-- The CUDA and cuDNN that this libtorch was built against. -->
    <cuda.version>12.9-9.10-1.5.12</cuda.version>
  </properties>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.11.0</version>
        <!-- DJL loads every library in the directory, so the includes name only those that libtorch needs. -->
        <configuration>
          <artifactItems>
            <artifactItem>
              <groupId>org.bytedeco</groupId>
              <artifactId>pytorch</artifactId>
              <version>${libtorch.version}</version>
              <classifier>linux-x86_64-gpu</classifier>
              <includes>**/libc10*.so,**/libtorch.so,**/libtorch_cpu.so,**/libtorch_cuda.so,**/libgomp.so.*</includes>
              <fileMappers>
                <org.codehaus.plexus.components.io.filemappers.FlattenFileMapper/>
              </fileMappers>
            </artifactItem>
            <artifactItem>
              <groupId>org.bytedeco</groupId>
              <artifactId>cuda-redist</artifactId>
              <version>${cuda.version}</version>
              <classifier>linux-x86_64</classifier>
              <includes>**/libcudart.so.*,**/libcupti.so.*,**/libcufile.so.*,**/libcufft.so.*,**/libcurand.so.*,**/libnvrtc*.so.*,**/libnvJitLink.so.*</includes>
              <fileMappers>
                <org.codehaus.plexus.components.io.filemappers.FlattenFileMapper/>
              </fileMappers>
            </artifactItem>
            <artifactItem>
              <groupId>org.bytedeco</groupId>
              <artifactId>cuda-redist-cublas</artifactId>
              <version>${cuda.version}</version>
              <classifier>linux-x86_64</classifier>
              <includes>**/libcublas*.so.*</includes>
              <fileMappers>
                <org.codehaus.plexus.components.io.filemappers.FlattenFileMapper/>
              </fileMappers>
            </artifactItem>
            <artifactItem>
              <groupId>org.bytedeco</groupId>
              <artifactId>cuda-redist-cudnn</artifactId>
              <version>${cuda.version}</version>
              <classifier>linux-x86_64</classifier>
              <includes>**/libcudnn*.so.*</includes>
              <fileMappers>
                <org.codehaus.plexus.components.io.filemappers.FlattenFileMapper/>
              </fileMappers>
            </artifactItem>
            <artifactItem>
              <groupId>org.bytedeco</groupId>
              <artifactId>cuda-redist-cusparse</artifactId>
              <version>${cuda.version}</version>
              <classifier>linux-x86_64</classifier>
              <includes>**/libcusparse.so.*</includes>
              <fileMappers>
                <org.codehaus.plexus.components.io.filemappers.FlattenFileMapper/>
              </fileMappers>
            </artifactItem>
          </artifactItems>
          <outputDirectory>${cuda.directory}</outputDirectory>
          <markersDirectory>${cuda.directory}/.markers</markersDirectory>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
