"""What the methods that fit PANDA's whole tracks share: how their tracks are judged and drawn."""
