package interop;

record Address(String host, int port) {
  static Address parse(String text) {
    var parts = text.split(":");
    return new Address(parts[0], Integer.parseInt(parts[1]));
  }

  String url() {
    return "redis://" + host + ":" + port;
  }
}
