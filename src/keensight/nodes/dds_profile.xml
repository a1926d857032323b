<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS cuts an image into 64 kB pieces, and its default shared memory holds only a few of them. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>memory</transport_id>
      <type>SHM</type>
      <segment_size>$segment</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
      <maxInitialPeersRange>$peers</maxInitialPeersRange>
      $interfaces
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="keensight" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>memory</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      $discovery
      $datagrams
    </rtps>
  </participant>
  $repairs
</profiles>
