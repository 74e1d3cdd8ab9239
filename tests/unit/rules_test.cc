#include <gtest/gtest.h>

#include "common/url.h"
#include "worker/fetch/request.h"
#include "worker/http/networks.h"
#include "worker/ingest/selection.h"

namespace weir::test {
namespace {

bool Allowed(const char* address, const std::vector<std::string>& listed = {}) {
  std::vector<Network> networks;
  networks.reserve(listed.size());
  for (const std::string& text : listed) networks.push_back(*Network::Parse(text));
  return IsAllowed(Network::Parse(address)->first, networks);
}

TEST(AddressRule, RefusesWhatIsNotPublicInEverySpelling) {
  for (const char* address : {"0.0.0.0",
                              "10.1.2.3",
                              "100.64.0.1",
                              "127.0.0.1",
                              "127.255.255.255",
                              "169.254.1.1",
                              "172.16.0.0",
                              "172.31.255.255",
                              "192.168.1.1",
                              "224.0.0.1",
                              "255.255.255.255",
                              "::",
                              "::1",
                              "::10.0.0.1",
                              "::ffff:10.0.0.1",
                              "64:ff9b::10.0.0.1",
                              "2002:7f00:1::",
                              "fd00::1",
                              "fe80::1",
                              "ff02::1"}) {
    EXPECT_FALSE(Allowed(address)) << address;
  }
  for (const char* address :
       {"11.0.0.0", "100.128.0.0", "172.15.255.255", "172.32.0.0", "203.0.113.7",
        "::ffff:203.0.113.7", "64:ff9b::203.0.113.7", "2001:db8::1"}) {
    EXPECT_TRUE(Allowed(address)) << address;
  }
}

TEST(AddressRule, AllowsExactlyWhatIsListed) {
  EXPECT_TRUE(Allowed("10.1.127.255", {"10.1.0.0/17"}));
  EXPECT_FALSE(Allowed("10.1.128.0", {"10.1.0.0/17"}));
  EXPECT_TRUE(Allowed("fd00::1", {"127.0.0.1", "fd00::/8"}));
  EXPECT_FALSE(Allowed("::1", {"0.0.0.0/0"}));
  for (const char* text : {"", "localhost", "10.0.0.0/33", "10.0.0/8", "::/129", "10.0.0.0/"})
    EXPECT_FALSE(Network::Parse(text).ok()) << text;
}

TEST(Urls, ThatMakeOneRequestHaveOneSpelling) {
  for (const char* url :
       {"http://a.test/caf%C3%A9%20x?q=a%20b", "HTTP://A.Test:80/café x?q=a b#top",
        " http://a.test/b/../café%20x?q=a b\n"}) {
    EXPECT_EQ(*NormalUrl(url), "http://a.test/caf%C3%A9%20x?q=a%20b") << url;
  }
  EXPECT_EQ(*NormalUrl("https://a.test"), "https://a.test/");
  for (const char* url : {"https://Ann:Pw@a.test:80/A%2fb%2F?a+b=%zz", "http://[::1]:8/"})
    EXPECT_EQ(*NormalUrl(url), url);
  EXPECT_EQ(WithNormalUrl(R"({"body":"http://A","url":"http://A"})"),
            R"({"body":"http://A","url":"http://a/"})");
}

TEST(HostKeys, IgnoreCaseAndTheDefaultPort) {
  EXPECT_EQ(*HostOf("HTTPS://ann@Example.COM:443/A"), "example.com");
  EXPECT_EQ(*HostOf("http://example.com:80"), "example.com");
  EXPECT_EQ(*HostOf("http://example.com:443"), "example.com:443");
}

TEST(SecretHeaders, GoOnlyToTheirHostAndWithoutAPortOnlyOverTls) {
  const SecretHeader secret = *SecretHeader::Parse("API.example.com=Authorization:PATH");
  EXPECT_TRUE(secret.IsFor(*OriginOf("https://api.example.com/v1")));
  for (const char* url :
       {"http://api.example.com", "http://api.example.com:443", "https://api.example.com:8443",
        "https://api.example.com@example.org", "https://api.example.com.example.org"}) {
    EXPECT_FALSE(secret.IsFor(*OriginOf(url))) << url;
  }
  EXPECT_FALSE(SecretHeader::Parse("api.example.com=Authorization:NO_SUCH_VARIABLE").ok());
}

TEST(Headers, CannotAddLinesOrMoveTheEndOfTheRequest) {
  EXPECT_TRUE(CheckHeader("X-Name", "a\tb").ok());
  for (const auto& [name, value] : {std::pair("a", "b\nc: d"),
                                    {"a", "b\r"},
                                    {"a: b\r\nc", "d"},
                                    {"", "a"},
                                    {"Content-Length", "0"}}) {
    EXPECT_FALSE(CheckHeader(name, value).ok()) << name;
  }
}

TEST(Selection, GlobsAreAsInGitignore) {
  const auto takes = [](const char* glob, const char* path) {
    return Selection({glob}, {}, true).Takes(path);
  };
  EXPECT_TRUE(takes("*.md", "a/b/c.md"));
  EXPECT_TRUE(takes("docs/", "a/docs/b/c"));
  EXPECT_TRUE(takes("**/*.md", "c.md"));
  EXPECT_TRUE(takes("a/**/c", "a/c"));
  EXPECT_TRUE(takes("./a/**/c", "a/x/y/c"));
  EXPECT_FALSE(takes("a/*.md", "a/b/c.md"));
  EXPECT_FALSE(takes("/c.md", "a/c.md"));
  EXPECT_FALSE(takes("*.md", "c.mdx"));
}

TEST(Selection, SkipsTemporaryFilesByDefaultAndTheStoreAlways) {
  for (const char* path :
       {".a.swp", "sub/.a.txt.Xk3f9q", "a~", "#a#", "~$a.docx", "a.part", "a.crdownload"}) {
    EXPECT_FALSE(Selection({}, {}, true).Takes(path)) << path;
    EXPECT_TRUE(Selection({}, {}, false).Takes(path)) << path;
  }
  EXPECT_FALSE(Selection({}, {}, true).Enters("sub/.git"));
  EXPECT_FALSE(Selection({"*"}, {}, false).Enters("data/weir-store"));
}

}  // namespace
}  // namespace weir::test
