void launch_other();

int main() { launch_other(); }
