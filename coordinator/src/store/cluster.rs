//! The cluster's certificate and secrets, kept in the database so that they outlive any machine.

use swarmtune_proto::Secret;

use super::sql::values;
use super::{Result, Store, StoreError};
use crate::identity::{Certificate, Identity, new_secret};

impl Store {
    /// The cluster's identity. The first call makes it.
    pub(crate) async fn identity(&self) -> Result<Identity> {
        if let Some(identity) = self.stored_identity().await? {
            return Ok(identity);
        }
        let Certificate { chain, key, .. } = Certificate::generate();
        let mut tx = self.write().await?;
        let sql = "INSERT INTO cluster VALUES (1, ?, ?, ?, ?, NULL) ON CONFLICT DO NOTHING";
        tx.execute(sql, values![chain, key, new_secret().reveal(), new_secret().reveal()]).await?;
        tx.commit().await?;
        Ok(self.stored_identity().await?.ok_or(sqlx::Error::RowNotFound)?)
    }

    async fn stored_identity(&self) -> Result<Option<Identity>> {
        let sql =
            "SELECT certificate, private_key, worker_secret, admin_secret, address FROM cluster";
        let row = self.read().await?.first(sql, values![]).await?;
        let Some((chain, key, worker, admin, address)) = row else { return Ok(None) };
        let secret = |text: String| {
            Secret::parse(&text).ok_or_else(|| StoreError::Damaged("a token's secret".into()))
        };
        let certificate = Certificate::from_pem(chain, key).map_err(StoreError::Damaged)?;
        Ok(Some(Identity { certificate, worker: secret(worker)?, admin: secret(admin)?, address }))
    }

    /// Notes where a coordinator serves and, if it brought one, with which certificate.
    pub(crate) async fn announce(
        &self,
        address: Option<String>,
        certificate: Option<Certificate>,
    ) -> Result<Identity> {
        let (chain, key) = certificate.map(|own| (own.chain, own.key)).unzip();
        let sql = "UPDATE cluster SET address = COALESCE(?, address),
                   certificate = COALESCE(?, certificate), private_key = COALESCE(?, private_key)";
        self.change_identity(sql, values![address, chain, key]).await
    }

    /// Replaces both secrets.
    pub(crate) async fn rotate_secrets(&self) -> Result<Identity> {
        let sql = "UPDATE cluster SET worker_secret = ?, admin_secret = ?";
        self.change_identity(sql, values![new_secret().reveal(), new_secret().reveal()]).await
    }

    async fn change_identity(
        &self,
        sql: &'static str,
        arguments: Vec<super::sql::Value>,
    ) -> Result<Identity> {
        self.identity().await?;
        let mut tx = self.write().await?;
        tx.execute(sql, arguments).await?;
        tx.commit().await?;
        self.identity().await
    }
}
